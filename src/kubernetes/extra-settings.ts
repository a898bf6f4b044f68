/** The operator's own flags and configuration for a daemon, laid over the charm's. */
import { option } from "../juju/index.ts";
import { isMapping, type Mapping, parseMapping } from "../machine/mapping.ts";

/** A list is joined by commas, and a flag that is undefined is left out. */
export type Flags = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

/** In order. A name may come more than once. */
export type Arguments = readonly (readonly [name: string, value: string])[];

const EXAMPLE = 'such as v=2 eviction-hard="memory.available<1Gi"';

/** A double quote is text only behind a backslash, as it was for the Python charms. */
const IN_DOUBLE_QUOTES = /"(?:\\"|\\(?!")|[^"\\])*"/.source;
/** Single quotes are ordinary characters, as in the Python charms, unless they hold a value with spaces together. */
const IN_SINGLE_QUOTES = /(?<==)'[^'"=\s]*\s[^'"]*'(?=\s|$)/.source;
const WORD = new RegExp(`(?:\\\\"|${IN_DOUBLE_QUOTES}|${IN_SINGLE_QUOTES}|[^\\s"])+|"`, "g");

/** All of a daemon's flags reach snapd as one argument, which Linux limits to 128 KiB. */
const MOST_CHARACTERS = 16_384;

/** The operator's list is added to the charm's own, where any other value takes its place. */
const ADDITIVE = ["enable-admission-plugins", "feature-gates"];

/** `check` throws to refuse flags that the charm cannot follow. */
export const extraArgsOption = (daemon: string, check?: (args: Arguments) => void) =>
  option.string({
    description: `More flags for ${daemon}, as \`name=value\` words; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added. Double quotes hold spaces together, and nothing is expanded.`,
    default: "",
    maxLength: MOST_CHARACTERS,
    parse(text) {
      const args = parseArguments(text);
      check?.(args);
      return args;
    },
  });

export function parseArguments(text: string): Arguments {
  // A backslash by itself continues a line that was copied from a script.
  const words = (text.match(WORD) ?? []).filter((word) => word !== "\\");
  return words.map((word) => {
    if (word === '"') throw new Error(`a double quote is never closed (${EXAMPLE})`);
    const bare = word.replace(/='([^'\s]*\s[^']*)'$/, "=$1").replace(/\\(")|"/g, "$1");
    const [, name, value = "true"] = /^-{0,2}([a-z][\w.-]*)(?:=([^\0]*))?$/i.exec(bare) ?? [];
    // Its value is left out, since it may be a credential.
    if (!name) throw new Error(`"${word.replace(/=.+/s, "=…")}" is not a flag: write name=value (${EXAMPLE})`);
    // Kubernetes reads both spellings as one flag.
    return [name.replaceAll("_", "-"), value];
  });
}

export const toArguments = (flags: Flags): Arguments =>
  Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)] as const]));

/** The last value given for a flag. */
export const valueIn = (args: Arguments, name: string): string | undefined =>
  args.findLast(([given]) => given === name)?.[1];

export function mergeArguments(own: Arguments, extra: Arguments): Arguments {
  const itemsOf = (args: Arguments, name: string) =>
    args.flatMap(([given, value]) => (given === name ? value.split(",").flatMap((item) => item.trim() || []) : []));
  // The API server will not start with a plugin in both lists.
  const disabled = itemsOf(extra, "disable-admission-plugins");
  const lists = ADDITIVE.flatMap((name) => {
    const items = [...itemsOf(own, name).filter((item) => !disabled.includes(item)), ...itemsOf(extra, name)];
    const byKey = new Map(items.map((item) => [item.split("=")[0], item]));
    return byKey.size > 0 ? [[name, [...byKey.values()].join(",")] as const] : [];
  });
  const rest = [...own.filter(([name]) => valueIn(extra, name) === undefined), ...extra];
  return [...rest.filter(([name]) => !ADDITIVE.includes(name)), ...lists];
}

/** The snap's launcher hands this to bash, so whatever is special inside double quotes is escaped. */
export function renderArguments(args: Arguments): string {
  return args
    .toSorted(([a], [b]) => Number(a > b) - Number(a < b))
    .map(([name, value]) => `--${name}="${value.replace(/["$`\\]/g, "\\$&")}"`)
    .join(" ");
}

export const extraConfigOption = (daemon: string, example: string) =>
  option.string({
    description: `A YAML mapping to lay over ${daemon}'s configuration file, such as \`${example}\`. Mappings are merged at every depth, and anything else is replaced.`,
    default: "{}",
    verbatim: true,
    parse: (text) => parseMapping(text, example),
  });

export function mergeConfig(own: Mapping, extra: Mapping): Mapping {
  const merged = Object.entries(extra).map(([key, value]) => {
    const before = own[key];
    return [key, isMapping(before) && isMapping(value) ? mergeConfig(before, value) : value];
  });
  return { ...own, ...Object.fromEntries(merged) };
}
