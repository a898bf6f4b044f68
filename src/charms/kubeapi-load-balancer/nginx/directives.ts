/** nginx's syntax, and the operator's own directives from the options `nginx-{main,events,http}-config`. */
import { parseMapping } from "../../../machine/mapping.ts";

type Word = string | number;

/** A name and its arguments. If the last item is a list, it is the directive's block. */
export type Directive =
  readonly [name: string, ...Word[]] | readonly [name: string, ...Word[], block: readonly Directive[]];

export function renderDirectives(directives: readonly Directive[], indent = ""): string {
  return directives
    .map((directive) => {
      const block = directive.at(-1);
      const line = directive.flatMap((word) => (typeof word === "object" ? [] : quote(word))).join(" ");
      if (typeof block !== "object") return `${indent}${line};\n`;
      return `${indent}${line} {\n${renderDirectives(block, `${indent}  `)}${indent}}\n`;
    })
    .join("");
}

/** No word can end its directive or open a block. Variables still expand, so outside text must hold no `$`. */
function quote(word: Word): string {
  return /^[^\s"';{}#\\]+$/.test(`${word}`) ? `${word}` : `"${`${word}`.replace(/["\\]/g, "\\$&")}"`;
}

const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/.source;
const BARE = /(?!["'#])((?:\$\{\w+\}|[^\s;{}\\]|\\.)+)/.source;
const ESCAPES: Readonly<Record<string, string>> = { t: "\t", r: "\r", n: "\n" };

/** The words that nginx would read in the text of one directive. Text that would be more than words is refused. */
export function splitWords(text: string): string[] {
  const found = [...text.matchAll(new RegExp(`\\s*(?:${QUOTED}|${BARE})(?!\\S)`, "gsy"))];
  const rest = text.slice(found.map(([match]) => match).join("").length).trim();
  if (rest) {
    const [word] = rest.split(/\s/);
    throw new Error(`${word} is not a word of one directive: close its quotes, or quote its ; { } or #`);
  }
  return found.map(([, double, single, bare = ""]) =>
    (double ?? single ?? bare).replace(/\\(["'\\trn])/g, (_, letter) => ESCAPES[letter] ?? letter),
  );
}

/** A directive as it is written, or the name of a default to remove. */
export type Change = { readonly set: readonly [name: string, ...string[]] } | { readonly remove: string };

export const nameOf = (change: Change): string => ("set" in change ? change.set[0] : change.remove);

export type Tuning = Readonly<Record<"main" | "events" | "http", readonly Change[]>>;

export const PID_FILE = "/run/nginx.pid";

const EXAMPLE = "{worker_connections: 512}";

/** `nginx -t` accepts these, and they would do harm or nothing. */
const RESERVED = new Map([
  ["daemon", "nginx's systemd unit sets it"],
  ["master_process", "nginx's systemd unit sets it"],
  ["pid", `nginx's systemd unit expects ${PID_FILE}`],
  ["proxy_read_timeout", "use the option of that name"],
]);

export function parseChanges(text: string): Change[] {
  // Of two `deny` keys, losing one would let clients in.
  return Object.entries(parseMapping(text, EXAMPLE, { asText: true, uniqueKeys: true })).map(([key, value]) => {
    const [first = "", ...leading] = splitWords(key);
    const name = first.toLowerCase();
    if (!/^[a-z]\w*$/.test(name)) throw new Error(`"${key}" is not the name of a directive (such as ${EXAMPLE})`);
    if (value !== null && typeof value !== "string")
      throw new Error(`${name} has to have one value (such as ${EXAMPLE})`);
    const reason = RESERVED.get(name);
    if (reason && !(name === "pid" && value === PID_FILE)) throw new Error(`${name} cannot be changed here: ${reason}`);
    if (value !== null) return { set: [name, ...leading, ...splitWords(value)] };
    if (leading.length > 0) throw new Error(`null removes a default by its name alone, which "${key}" is not`);
    return { remove: name };
  });
}

/** A text that `parseChanges` reads as these. */
export function formatChanges(changes: readonly Change[]): string {
  const lines = changes.map((change, index) => {
    if ("remove" in change) return `${change.remove}: null`;
    const words = change.set.map(quote);
    const isRepeated = changes.some((other, at) => at !== index && nameOf(other) === nameOf(change));
    const [key, value] = isRepeated ? [words, []] : [words.slice(0, 1), words.slice(1)];
    return `${JSON.stringify(key.join(" "))}: ${JSON.stringify(value.join(" "))}`;
  });
  return lines.length > 0 ? `{${lines.join(", ")}}` : "";
}

/** Each header is a default of its own, so that setting one keeps those that `kubectl exec` depends on. */
const identityOf = ([name, first]: Directive) =>
  name === "proxy_set_header" ? `${name} ${first}`.toLowerCase() : name;

/** The defaults that no change names, and then the operator's directives in their order. */
export function tuned(defaults: readonly Directive[], changes: readonly Change[]): Directive[] {
  const added = changes.flatMap((change) => ("set" in change ? [change.set] : []));
  const removed = changes.flatMap((change) => ("remove" in change ? change.remove : []));
  const replaced = added.map(identityOf);
  const isKept = (directive: Directive) => !removed.includes(directive[0]) && !replaced.includes(identityOf(directive));
  return [...defaults.filter(isKept), ...added];
}
