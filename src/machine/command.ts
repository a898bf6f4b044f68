import type { Host, RunOptions, RunResult } from "./host.ts";
import { oneLine } from "./messages.ts";

/** The machine refused a change, for a reason that an operator can read and mend. It blocks the unit; it fails no hook. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}

/** For work on files. An error of the system's, such as a full disk, becomes "Cannot `goal`: …". */
export async function explaining<T>(goal: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (typeof code !== "string") throw error;
    throw new SetupError(`Cannot ${goal}: ${/^E[A-Z]+$/.test(code) ? code : oneLine(message)}`);
  }
}

/** Runs a command and returns its output. `goal` completes the sentence "Cannot …" if it fails. */
export async function runTo(
  goal: string,
  host: Host,
  [command, ...args]: readonly [string, ...string[]],
  options?: RunOptions,
): Promise<string> {
  return outputOf(goal, command, await host.run(command, args, options));
}

/** The same for a command that has run. */
export function outputOf(goal: string, command: string, { code, stdout, stderr }: RunResult): string {
  if (code !== 0)
    throw new SetupError(`Cannot ${goal}: ${oneLine(stderr || stdout) || `${command} exited with ${code}`}`);
  return stdout;
}
