/** Data that HCL can hold. An attribute that is undefined is left out. */
export type HclValue = string | number | boolean | null | readonly HclValue[] | HclObject;
export type HclObject = { readonly [key: string]: HclValue | undefined };

/** A value, laid out as `terraform fmt` would. An object also serves as the body of a block. */
export function hcl(value: HclValue): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (!isList(value)) return enclosed("{", attributes(value), "}");
  if (value.every((item) => typeof item !== "object")) return `[${value.map(hcl).join(", ")}]`;
  const items = value.map((item) => `${hcl(item)},`);
  return enclosed("[", items, "]");
}

const isList = (value: HclValue): value is readonly HclValue[] => Array.isArray(value);

function enclosed(open: string, items: readonly string[], close: string): string {
  const lines = items.flatMap((item) => item.split("\n")).map((line) => `  ${line}\n`);
  return lines.length === 0 ? open + close : `${open}\n${lines.join("")}${close}`;
}

/** Those of one line come first, with their equals signs in a column. */
function attributes(object: HclObject): string[] {
  const all = Object.entries(object).flatMap(([key, value]) =>
    value === undefined ? [] : { key: isBare(key) ? key : quoted(key), text: hcl(value) },
  );
  const short = all.filter(({ text }) => !text.includes("\n"));
  const long = all.filter(({ text }) => text.includes("\n"));
  const width = Math.max(...short.map(({ key }) => key.length));
  return [
    ...short.map(({ key, text }) => `${key.padEnd(width)} = ${text}`),
    ...long.map(({ key, text }) => `${key} = ${text}`),
  ];
}

/** A leading `for` would start a loop. */
const isBare = (key: string) => /^[a-z_][\w-]*$/i.test(key) && key !== "for";

const ESCAPES: Readonly<Record<string, string>> = { '"': '\\"', "\\": "\\\\", "\n": "\\n" };

/** `${` and `%{` would start a template. Doubling the sign is not safe after another such sign, so it goes by number. */
function quoted(text: string): string {
  const byNumber = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `"${text.replace(/["\\\p{Cc}]|[$%](?=\{)/gu, (character) => ESCAPES[character] ?? byNumber(character))}"`;
}
