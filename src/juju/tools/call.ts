import * as v from "valibot";
import type { Host, RunResult } from "../../machine/host.ts";
import { readJson } from "../../machine/json.ts";

/** Juju sets no deadline, and `resource-get` may download for a long time. */
const TOOL_TIMEOUT_MS = 30 * 60_000;

/** A hook tool refused. The message has Juju's reason but no arguments, which could hold anything. */
export class HookToolError extends Error {
  override readonly name = "HookToolError";
  readonly reason: string;

  constructor(tool: string, { code, stderr }: RunResult) {
    const reason = stderr.trim().replace(/^ERROR /, "") || `exit code ${code}`;
    super(`${tool}: ${reason}`);
    this.reason = reason;
  }
}

export async function call(host: Host, tool: string, args: readonly string[], input?: string): Promise<string> {
  const result = await host.run(tool, args, { input, timeoutMs: TOOL_TIMEOUT_MS });
  if (result.code !== 0) throw new HookToolError(tool, result);
  return result.stdout;
}

export async function query<T>(
  host: Host,
  tool: string,
  args: readonly string[],
  schema: v.GenericSchema<unknown, T>,
): Promise<T> {
  const output = await call(host, tool, ["--format=json", ...args]);
  const answer = readJson(schema, output || "null");
  // The output is not quoted, since it may be secret.
  if (answer === undefined) throw new Error(`${tool}: the output has an unexpected shape`);
  return answer;
}

/** Resolves to undefined if the tool refused for a reason that matches. Exit codes do not tell reasons apart. */
export async function unless<T>(reason: RegExp, attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (error instanceof HookToolError && reason.test(error.reason)) return undefined;
    throw error;
  }
}

/** Go prints an empty map or list as `null`. */
export const stringMap = v.nullish(v.record(v.string(), v.string()), {});
export const stringList = v.nullish(v.array(v.string()), []);

/**
 * Input for `--file -`. Juju reads it as YAML 1.1, which refuses or silently alters some characters that JSON leaves
 * raw, and refuses the surrogate escapes that an ASCII-only encoder would write.
 */
export function settingsFile(settings: Readonly<Record<string, string>>): string {
  const broken = Object.entries(settings).find((entry) => entry.some((text) => /\p{Surrogate}/u.test(text)));
  if (broken) throw new TypeError(`${JSON.stringify(broken[0])} holds text that is not valid Unicode`);
  return JSON.stringify(settings).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Free text as one argument: Linux allows no NUL, and 128 KiB at the most. */
export function freeText(text: string): string {
  const limit = 120_000;
  const bytes = Buffer.from(text.replaceAll("\0", ""));
  return bytes.length > limit ? `${bytes.subarray(0, limit)}…` : bytes.toString();
}
