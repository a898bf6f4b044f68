import type { RunOptions, RunResult } from "../../machine/host.ts";

/** A string is the standard output of a command that succeeded. */
export type CommandResult = Partial<RunResult> | string | undefined;

export interface CommandCall extends RunOptions {
  /** Runs the handler that this one replaced. */
  next(): Promise<RunResult>;
}

export type CommandHandler = (args: readonly string[], call: CommandCall) => CommandResult | Promise<CommandResult>;

export const fail = (code: number, message: string): RunResult => ({ code, stdout: "", stderr: `${message}\n` });

export const lines = (items: readonly string[]): string => items.map((item) => `${item}\n`).join("");

/** Splits argv into flags and other words. Only the flags in `valued` take the next word as their value. */
export function parseArguments(args: readonly string[], valued: readonly string[] = []) {
  const words: string[] = [];
  const flags = new Map<string, string[]>();
  const rest = [...args];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, name, attached] = /^(--?[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    if (name === undefined) words.push(word);
    else flags.set(name, [...(flags.get(name) ?? []), attached ?? (valued.includes(name) ? rest.shift() : "") ?? ""]);
  }
  const values = (...names: string[]) => names.flatMap((name) => flags.get(name) ?? []);
  return { words, values, has: (...names: string[]) => names.some((name) => flags.has(name)) };
}
