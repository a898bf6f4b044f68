import { receiveMessageOnPort, workerData } from "node:worker_threads";
import { DAY_MS } from "../../../src/machine/time.ts";
import { cached } from "../../../src/partners/cached.ts";

/**
 * Stands in for the issuer in the simulation, where signing would take most of the time. Every pair is the real
 * issuer's and no history sees one twice, but the next history that asks for the same on the same day gets it again.
 */
const drawn = new Map();

export const beginHistory = () => drawn.clear();

/** Blocks the thread, so that how long signing takes has no say in the order of hooks that run side by side. */
const askNotary = cached((request) => {
  const { port, bell } = workerData;
  Atomics.store(bell, 0, 0);
  port.postMessage(request);
  Atomics.wait(bell, 0, 0);
  const { result, error } = receiveMessageOnPort(port).message;
  if (error) throw error;
  return result;
});

/** How often this history has now asked for something. */
function count(key) {
  drawn.set(key, (drawn.get(key) ?? 0) + 1);
  return drawn.get(key);
}

async function draw(host, name, args) {
  const dayMs = Math.floor(host.clock.now() / DAY_MS) * DAY_MS;
  return askNotary({ name, args, dayMs, nth: count(JSON.stringify([name, args, dayMs])) });
}

/** Its real name is random, which would keep histories from sharing anything. */
export const createAuthority = (host, _commonName, ...rest) =>
  draw(host, "createAuthority", [`Root ${count("root")}`, ...rest]);
export const selfSign = (host, ...args) => draw(host, "selfSign", args);
export const crossSign = (host, ...args) => draw(host, "crossSign", args);
export const issue = (host, ...args) => draw(host, "issue", args);
export const createRequest = (host, ...args) => draw(host, "createRequest", args);
export const certify = (host, ...args) => draw(host, "certify", args);
export const readRequest = async (csr) => askNotary({ name: "readRequest", args: [csr] });
