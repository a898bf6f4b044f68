import { randomBytes } from "node:crypto";
import { MessageChannel } from "node:worker_threads";
import { cached } from "../../../src/partners/cached.ts";
import {
  certify,
  createAuthority,
  createRequest,
  crossSign,
  issue,
  readRequest,
  selfSign,
} from "../../../src/pki/issuer.ts";
import { VirtualClock } from "../../../src/testing/host/clock.ts";
import { KeySource } from "../../../src/testing/host/keys.ts";

const keys = new KeySource();

const sign = cached(({ name, args, dayMs }) => {
  if (name === "readRequest") return readRequest(...args);
  const host = { clock: new VirtualClock(new Date(dayMs)), generateKey: (type) => keys.next(type), randomBytes };
  return { certify, createAuthority, createRequest, crossSign, issue, selfSign }[name](host, ...args);
});

/** A line on which a thread of the simulation has the real issuer sign. `bell` rings once the answer is on `port`. */
export function lineToNotary() {
  const { port1: own, port2: port } = new MessageChannel();
  const bell = new Int32Array(new SharedArrayBuffer(4));
  own.on("message", async (request) => {
    try {
      own.postMessage({ result: await sign(request) });
    } catch (error) {
      own.postMessage({ error });
    }
    Atomics.store(bell, 0, 1);
    Atomics.notify(bell, 0);
  });
  return { port, bell };
}
