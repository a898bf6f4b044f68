import { generateKeyPairSync, randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import type { Host } from "./host.ts";
import { localFiles } from "./local-files.ts";
import { sendRequest } from "./local-http.ts";

const DEFAULT_TIMEOUT_MS = 2 * 60_000;

/** The machine that this process runs on. */
export const localHost: Host = {
  files: localFiles,
  clock: { now: () => new Date(), sleep: (ms) => sleep(ms) },
  request: sendRequest,
  hostname,
  randomBytes,

  async run(command, args, { input, env, timeoutMs = DEFAULT_TIMEOUT_MS } = {}) {
    const subprocess = execa(command, args, {
      ...(input === undefined ? { stdin: "ignore" } : { input }),
      env,
      timeout: timeoutMs,
      reject: false,
      stripFinalNewline: false,
    });
    // execa waits for the pipes to close, and a child of the command may hold them for ever.
    const cutOff = setTimeout(() => {
      subprocess.stdout.destroy();
      subprocess.stderr.destroy();
    }, timeoutMs);
    const result = await subprocess;
    clearTimeout(cutOff);
    const { stdout = "", stderr = "", exitCode, timedOut, signal, code } = result;
    if (timedOut) return { code: 124, stdout, stderr: `${stderr}\ngave up after ${timeoutMs / 1000} s` };
    if (signal) return { code: 128, stdout, stderr: `${stderr}\nkilled by ${signal}` };
    return exitCode === undefined
      ? { code: 127, stdout, stderr: `cannot run it (${code})` }
      : { code: exitCode, stdout, stderr };
  },

  generateKey(type) {
    const { privateKey } =
      type === "rsa-2048"
        ? generateKeyPairSync("rsa", { modulusLength: 2048 })
        : generateKeyPairSync("ec", { namedCurve: "P-256" });
    return privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  },
};
