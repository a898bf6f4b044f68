import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { SYSTEM_PATH } from "../supplies/tools.ts";
import { foldersOf, type Group } from "./cgroups.ts";
import { GUEST_DIR } from "./state.ts";
import { unlessGone, waitFor } from "./waiting.ts";

const START_DEADLINE_MS = 120_000;
const COLLECTION_DEADLINE_MS = 5_000;

/** A program and its arguments. */
export type Command = readonly [string, ...string[]];

export interface RunningCommand {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The exit status as a shell gives it: 128 + N for signal N. Children may hold the output open after this. */
  readonly exited: Promise<number>;
  /** Kills the command's whole process group. Does nothing once it has exited. */
  kill(): void;
}

export function script(name: string): string {
  return join(GUEST_DIR, "boot", `${name}.sh`);
}

export function inCgroups(folders: readonly string[], argv: readonly string[]): Command {
  return [script("join"), ...folders, "--", ...argv];
}

export function startCommand([file, ...args]: Command): RunningCommand {
  const child = spawn(file, args, { cwd: "/", env: { PATH: SYSTEM_PATH }, detached: true });
  // A command is free to exit without reading its input.
  child.stdin.on("error", () => {});
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    exited: new Promise((resolve, reject) => {
      child.once("error", reject);
      child.once("exit", (code, signal) => resolve(signal ? 128 + constants.signals[signal] : (code ?? 0)));
    }),
    kill() {
      // Until it is reaped, its id cannot pass to another process.
      const { pid, exitCode, signalCode } = child;
      if (pid && exitCode === null && signalCode === null) unlessGone(() => process.kill(-pid, "SIGKILL"));
    },
  };
}

/** Gives the host's init a moment to collect killed processes. Until it does, they and their PID namespaces show. */
export async function untilCollected(pids: readonly number[]): Promise<void> {
  const isOrphanedZombie = (pid: number) =>
    /^State:\tZ.*^PPid:\t1$/ms.test(unlessGone(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "");
  // In a container, PID 1 may never collect them.
  await waitFor("init", COLLECTION_DEADLINE_MS, () => !pids.some(isOrphanedZombie)).catch(() => {});
}

interface Daemon {
  readonly description: string;
  readonly group: Group;
  readonly argv: readonly string[];
  readonly env?: Record<string, string>;
  readonly log: string;
  isReady(): boolean;
}

/** Starts something that outlives this process, and waits until it is ready. */
export async function startDaemon({ description, group, argv, env, log, isReady }: Daemon): Promise<void> {
  const [file, ...args] = inCgroups(foldersOf(group), argv);
  const output = openSync(log, "w");
  const child = spawn(file, args, {
    cwd: "/",
    env: { PATH: SYSTEM_PATH, ...env },
    stdio: ["ignore", output, output],
    detached: true,
  });
  closeSync(output);
  child.unref();

  let failure: string | undefined;
  child.once("error", (error) => (failure = error.message));
  child.once("exit", () => (failure = unlessGone(() => readFileSync(log, "utf8").trim()) || "it was stopped"));
  await waitFor(`${description} to start`, START_DEADLINE_MS, () => {
    if (failure) throw new Error(`Could not start ${description}: ${failure}`);
    return isReady();
  });
}
