import { readFileSync } from "node:fs";
import { InvalidArgumentError } from "commander";
import * as v from "valibot";
import { parse } from "yaml";
import type { OptionValue } from "../../../src/juju/description.ts";
import { readYaml } from "../client/yaml-file.ts";

type Settings = Record<string, OptionValue>;

const MS_PER_UNIT: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const LARGEST_VALUE = 5 * 2 ** 20;

const Mapping = v.record(v.string(), v.unknown());
const SettingsByApplication = v.record(
  v.string(),
  v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])),
);

/** A Go duration, such as `1m30s`, in milliseconds. */
export function duration(text: string): number {
  if (!/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) throw new InvalidArgumentError("Expected a duration, such as 90s.");
  const parts = [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((total, [, count, unit = ""]) => total + Number(count) * (MS_PER_UNIT[unit] ?? 0), 0);
}

export function pair(word: string): [key: string, value: string] {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
  if (!key) throw new Error(`expected "key=value", got "${word}"`);
  return [key, value];
}

function valueOrFile(value: string): string {
  if (!value.startsWith("@")) return value;
  const content = readFileSync(value.slice(1));
  if (content.length > LARGEST_VALUE) throw new Error("size of option file is larger than 5M");
  return content.toString();
}

/** Words of the form `key=value` or `key=@file`. */
export function settingsFromPairs(words: readonly string[]): Settings {
  return Object.fromEntries(words.map(pair).map(([key, value]) => [key, valueOrFile(value)]));
}

export function settingsFromFile(file: string, application: string): Settings {
  const settings = readYaml(file, SettingsByApplication)[application];
  if (!settings) throw new Error(`no settings found for "${application}" in ${file}`);
  return settings;
}

/** Each `--config` is a pair or a file, and the pairs win. */
export function settingsFromFlags(flags: readonly string[], application: string): Settings {
  const [pairs, files] = [flags.filter((flag) => flag.includes("=")), flags.filter((flag) => !flag.includes("="))];
  if (files.length > 1) throw new Error(`only a single config YAML file can be specified, got ${files.length}`);
  return { ...(files[0] && settingsFromFile(files[0], application)), ...settingsFromPairs(pairs) };
}

function withValue(tree: unknown, [key, ...rest]: readonly string[], value: unknown): Record<string, unknown> {
  const branch = v.is(Mapping, tree) ? tree : {};
  return { ...branch, [key ?? ""]: rest.length > 0 ? withValue(branch[key ?? ""], rest, value) : value };
}

export interface ParameterFlags {
  readonly params?: string;
  readonly stringArgs?: boolean;
}

/** Words of the form `a.b=value`, whose values are YAML, laid over the `--params` file. */
export function actionParameters(words: readonly string[], flags: ParameterFlags): Record<string, unknown> {
  let parameters = flags.params ? readYaml(flags.params, Mapping) : {};
  for (const [key, text] of words.map(pair)) {
    const value = flags.stringArgs || text === "" ? text : parse(text, { version: "1.1" });
    parameters = withValue(parameters, key.split("."), value);
  }
  return parameters;
}

/** As Juju joins them for the shell: one word is a whole script, and of several, those with spaces are quoted. */
export function commandString(words: readonly string[]): string {
  if (words.length === 1) return words.join("");
  const escaped = words.map((word) => word.replace(/["\\]/g, "\\$&"));
  return escaped.map((word) => (/\s/.test(word) ? `"${word}"` : word)).join(" ");
}
