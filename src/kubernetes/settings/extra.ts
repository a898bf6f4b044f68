/** The operator's own flags and configuration for a daemon, laid over the charm's. */
import { option } from "../../juju/index.ts";
import { isMapping, type Mapping, parseMapping } from "../../machine/mapping.ts";

/** A list is joined by commas, and a flag that is undefined is left out. */
export type Flags = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

/** In order. A name may come more than once. */
export type Arguments = readonly (readonly [name: string, value: string])[];

const EXAMPLE = 'such as v=2 eviction-hard="memory.available<1Gi"';

/** A double quote is text only behind a backslash, as it was for the Python charms. */
const IN_DOUBLE_QUOTES = /"(?:\\"|\\(?!")|[^"\\])*"/.source;
/** Single quotes are ordinary characters, as in the Python charms, unless they hold a value with spaces together. */
const IN_SINGLE_QUOTES = /(?<==|(?:^|\s)--[\w.-]{1,99}\s{1,9})'[^'"=\s]*\s[^'"]*'(?=\s|$)/.source;
const WORD = new RegExp(`(?:\\\\"|${IN_DOUBLE_QUOTES}|${IN_SINGLE_QUOTES}|[^\\s"])+|"`, "g");

/** All of a daemon's flags reach snapd as one argument, which Linux limits to 128 KiB. */
const MOST_CHARACTERS = 16_384;

/** The operator's list is added to the charm's own, where any other value takes its place. */
const ADDITIVE = ["enable-admission-plugins", "feature-gates"];

/** The charm's own follows the operator's, so that the tokens which pods hold go on working. */
const REPEATED = ["service-account-issuer", "service-account-key-file"];

export const extraArgsOption = (daemon: string) =>
  option.string({
    description: `More flags for ${daemon}, as \`name=value\` or \`--name value\`; a bare name means true. They win over the charm's own, except that feature gates and admission plugins are added, and one that the charm cannot follow is refused. Double quotes hold spaces together, and nothing is expanded.`,
    default: "",
    maxLength: MOST_CHARACTERS,
    parse: parseArguments,
  });

/** Their values look like flags, as in `--system-reserved cpu=1`. */
const TAKES_PAIRS =
  /(-reserved|-labels|-gates|-taints|-options|-claim|-version|^eviction-.*|^reserved-memory|^runtime-config|^vmodule)$/;

/** As in Kubernetes' manuals, a name with dashes takes the next word for its value, unless that is a flag too. */
function takesAsValue(word: string, next: string): boolean {
  const name = /^--?([a-z][\w.-]*)$/i.exec(word)?.[1];
  return !!name && next !== '"' && !/^--?[a-z]/i.test(next) && (TAKES_PAIRS.test(name) || !/^[a-z][\w-]*=/i.test(next));
}

export function parseArguments(text: string): Arguments {
  const words: string[] = [];
  for (const word of text.match(WORD) ?? []) {
    // A backslash by itself continues a line that was copied from a script.
    if (word === "\\") continue;
    words.push(takesAsValue(words.at(-1) ?? "", word) ? `${words.pop()}=${word.replace(/^'(.*)'$/s, "$1")}` : word);
  }
  return words.map((word) => {
    if (word === '"') throw new Error(`a double quote is never closed (${EXAMPLE})`);
    // A shell would have taken them off a flag that was copied from its command line.
    const unquoted = word.replace(word.startsWith("--") ? /='([^']*)'$/ : /='([^'\s]*\s[^']*)'$/, "=$1");
    const bare = unquoted.replace(/\\(")|"/g, "$1");
    const [, name, value = "true"] = /^-{0,2}([a-z][\w.-]*)(?:=([^\0]*))?$/i.exec(bare) ?? [];
    // Its value is left out, since it may be a credential.
    if (!name) throw new Error(`"${word.replace(/=.+/s, "=…")}" is not a flag: write name=value (${EXAMPLE})`);
    // Kubernetes reads both spellings as one flag.
    return [name.replaceAll("_", "-"), value];
  });
}

export const itemsOf = (list: string): string[] => list.split(",").flatMap((item) => item.trim() || []);

export const toArguments = (flags: Flags): Arguments =>
  Object.entries(flags).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)] as const]));

/** The last value given for a flag. */
export const valueIn = (args: Arguments, name: string): string | undefined =>
  args.findLast(([given]) => given === name)?.[1];

export function mergeArguments(own: Arguments, extra: Arguments): Arguments {
  const listed = (args: Arguments, name: string) =>
    args.flatMap(([given, value]) => (given === name ? itemsOf(value) : []));
  // The API server will not start with a plugin in both lists.
  const disabled = listed(extra, "disable-admission-plugins");
  const lists = ADDITIVE.flatMap((name) => {
    const items = [...listed(own, name).filter((item) => !disabled.includes(item)), ...listed(extra, name)];
    const byKey = new Map(items.map((item) => [item.split("=")[0], item]));
    return byKey.size > 0 ? [[name, [...byKey.values()].join(",")] as const] : [];
  });
  const isReplaced = ([name, value]: Arguments[number]) =>
    extra.some(([given, instead]) => given === name && (instead === value || !REPEATED.includes(name)));
  const rest = [...extra, ...own.filter((argument) => !isReplaced(argument))];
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
