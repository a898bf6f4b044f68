import { spawnSync } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { keepHeapSmall } from "./heap.ts";
import type { Host } from "./host.ts";
import { localFiles } from "./local-files.ts";
import { sendRequest } from "./local-http.ts";

const DEFAULT_TIMEOUT_MS = 2 * 60_000;
const MOST_OUTPUT_BYTES = 100_000_000;
const MANY_COMMANDS = 100;

let commands = 0;

/** The machine that this process runs on. */
export const localHost: Host = {
  files: localFiles,
  clock: { now: () => new Date(), sleep: (ms) => sleep(ms) },
  request: sendRequest,
  hostname,
  randomBytes,

  async run(command, args, { input, env, timeoutMs = DEFAULT_TIMEOUT_MS } = {}) {
    if (++commands === MANY_COMMANDS) keepHeapSmall();
    // Nothing else runs meanwhile, and streams would cost three times as much as a hook tool itself.
    const result = spawnSync(command, args, {
      input,
      stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
      env: env && { ...process.env, ...env },
      encoding: "utf8",
      maxBuffer: MOST_OUTPUT_BYTES,
      timeout: timeoutMs,
      killSignal: "SIGKILL",
    });
    // Lets idle connections notice that the command has restarted their server.
    await setImmediate();
    const { status, signal } = result;
    const [stdout, stderr] = [result.stdout ?? "", result.stderr ?? ""];
    const { code }: Partial<NodeJS.ErrnoException> = result.error ?? {};
    if (code === "ETIMEDOUT") return { code: 124, stdout, stderr: `${stderr}\ngave up after ${timeoutMs / 1000} s` };
    if (signal) return { code: 128, stdout, stderr: `${stderr}\nkilled by ${signal}` };
    return status === null || code === "ENOBUFS"
      ? { code: 127, stdout, stderr: `cannot run it (${code})` }
      : { code: status, stdout, stderr };
  },

  generateKey(type) {
    const { privateKey } =
      type === "rsa-2048"
        ? generateKeyPairSync("rsa", { modulusLength: 2048 })
        : generateKeyPairSync("ec", { namedCurve: "P-256" });
    return privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  },
};
