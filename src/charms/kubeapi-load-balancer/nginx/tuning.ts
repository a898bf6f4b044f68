/** The operator's own directives, from the options `nginx-{main,events,http}-config`. */
import { parseMapping } from "../../../machine/mapping.ts";
import { type Directive, splitWords } from "./syntax.ts";

/** A directive as it is written, or the name of a default to remove. */
export type Change = { readonly set: readonly [name: string, ...string[]] } | { readonly remove: string };

export const nameOf = (change: Change): string => ("set" in change ? change.set[0] : change.remove);

export const CONTEXTS = ["main", "events", "http"] as const;
export const optionOf = (context: string): string => `nginx-${context}-config`;

export type Tuning = Readonly<Record<(typeof CONTEXTS)[number], readonly Change[]>>;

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
