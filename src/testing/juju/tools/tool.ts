import type { HookContext } from "../context.ts";
import { own } from "../data.ts";
import type { ReadFile } from "../driver.ts";
import { JujuError, UsageError } from "../errors.ts";
import { parseBoolean } from "../metadata.ts";
import type { Data, Membership } from "../state.ts";

export interface Tool {
  /** Flags that take no value unless it follows `=`. */
  readonly switches?: readonly string[];
  readonly options?: readonly string[];
  /** The default output format. Only tools that have one accept `--format`. */
  readonly format?: "smart" | "yaml";
  /** Prints its value with no newline after it. */
  readonly verbatim?: boolean;
  readonly maxArguments?: number;
  /** Returns the value to print, if any. */
  run(context: HookContext, call: Call): unknown;
}

export const RELATION_FLAGS = ["r", "relation"];

const spelled = (flag: string) => (flag.length === 1 ? `-${flag}` : `--${flag}`);

/** One invocation, parsed as Juju's flag library does: flags and arguments may be mixed, and `--` ends the flags. */
export class Call {
  readonly args: string[] = [];
  readonly #flags = new Map<string, string>();
  readonly #stdin: string;
  readonly #readFile: ReadFile;

  constructor(tool: Tool, argv: readonly string[], stdin: string, readFile: ReadFile) {
    this.#stdin = stdin;
    this.#readFile = readFile;
    const words = [...argv];
    for (let word = words.shift(); word !== undefined; word = words.shift()) {
      if (word === "--") this.args.push(...words.splice(0));
      else if (word === "-" || !word.startsWith("-")) this.args.push(word);
      else this.#parseFlag(tool, word, words);
    }
    const extra = this.args.slice(tool.maxArguments ?? this.args.length);
    if (extra.length > 0) throw new UsageError(`unrecognized args: [${extra.map((each) => `"${each}"`).join(" ")}]`);
  }

  #parseFlag(tool: Tool, word: string, rest: string[]): void {
    const [, name = "", attached] = /^--([^=]*)(?:=(.*))?$/s.exec(word) ?? /^-(.)=?(.+)?$/s.exec(word) ?? [];
    if (tool.switches?.includes(name) || name === "help" || name === "h") {
      const value = parseBoolean(attached ?? "true");
      if (value === undefined)
        throw new UsageError(`invalid value "${attached}" for option ${spelled(name)}: parse error`);
      this.#flags.set(name, String(value));
    } else if (tool.options?.includes(name) || (name === "format" && tool.format)) {
      const value = attached ?? rest.shift();
      if (value === undefined) throw new UsageError(`option needs an argument: ${spelled(name)}`);
      this.#flags.set(name, value);
    } else {
      throw new UsageError(`option provided but not defined: ${spelled(name)}`);
    }
  }

  has(...names: string[]): boolean {
    return names.some((name) => this.#flags.get(name) === "true");
  }

  option(name: string): string | undefined {
    return this.#flags.get(name);
  }

  required(index: number, complaint: string): string {
    const argument = this.args[index];
    if (argument === undefined) throw new UsageError(complaint);
    return argument;
  }

  /** The `key=value` arguments. */
  pairs(from = 0): Data {
    const entries = this.args.slice(from).map((argument) => {
      const equals = argument.indexOf("=");
      if (equals < 1) throw new UsageError(`expected "key=value", got "${argument}"`);
      return [argument.slice(0, equals), argument.slice(equals + 1)];
    });
    return Object.fromEntries(entries);
  }

  file(path: string): Buffer {
    const content = this.#readFile(path);
    if (content === undefined) throw new JujuError(`open ${path}: no such file or directory`);
    return Buffer.from(content);
  }

  /** The text that `--file` names, where `-` is stdin. */
  input(): string {
    const path = this.option("file");
    if (path === undefined) return "";
    return path === "-" ? this.#stdin : this.file(path).toString();
  }

  /** The relation that `-r` names, or else the hook's own. */
  optionalRelation(context: HookContext): Membership | undefined {
    const flag = RELATION_FLAGS.find((name) => this.#flags.has(name));
    if (flag === undefined) return context.hook.relation?.membership;
    const value = this.option(flag) ?? "";
    const id = value.slice(value.lastIndexOf(":") + 1);
    const invalid = (reason: string) =>
      new UsageError(`invalid value "${value}" for option ${spelled(flag)}: ${reason}`);
    if (!/^-?\d+$/.test(id)) throw invalid("invalid relation id");
    for (const membership of context.unit.memberships.values())
      if (membership.side.id === Number(id)) return membership;
    throw invalid("relation not found");
  }

  relation(context: HookContext): Membership {
    const membership = this.optionalRelation(context);
    if (!membership) throw new UsageError("no relation id specified");
    return membership;
  }
}

/** A whole map for no key or `-`; otherwise the key's value, or null. */
export function select<T>(map: Readonly<Record<string, T>>, key: string | undefined): unknown {
  return key === undefined || key === "-" ? map : (own(map, key) ?? null);
}
