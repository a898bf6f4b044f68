import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 25;

export async function waitFor(what: string, deadlineMs: number, isDone: () => boolean): Promise<void> {
  const deadline = performance.now() + deadlineMs;
  while (!isDone()) {
    if (performance.now() > deadline) throw new Error(`Gave up after ${deadlineMs / 1000} s waiting for ${what}.`);
    await sleep(POLL_MS);
  }
}

/** Acts on a process or cgroup that may vanish at any moment, and returns undefined if it has. */
export function unlessGone<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (["ENOENT", "ESRCH", "ENODEV"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
