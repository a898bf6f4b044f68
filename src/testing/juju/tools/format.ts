import { stringify } from "yaml";
import { UsageError } from "../errors.ts";

const unicodeEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function sortedJson(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value).sort()) {
    const member = (value as Record<string, unknown>)[key];
    if (member !== undefined) members += `,${JSON.stringify(key)}:${sortedJson(member)}`;
  }
  return `{${members.slice(1)}}`;
}

/** As Go writes it: keys sorted, and the characters that matter to HTML escaped. */
const json = (value: unknown) => `${sortedJson(value).replace(/[<>&\u2028\u2029]/g, unicodeEscape)}\n`;

function yaml(value: unknown): string {
  if (value === null) return "";
  const style = { sortMapEntries: true, lineWidth: 0, indentSeq: false, aliasDuplicateObjects: false };
  return stringify(value, { version: "1.1", ...style });
}

function smart(value: unknown): string {
  if (typeof value === "boolean") return value ? "True\n" : "False\n";
  const text = Array.isArray(value) && value.every((each) => typeof each === "string") ? value.join("\n") : value;
  if (typeof text === "string") return text === "" ? "" : `${text}\n`;
  return yaml(value);
}

const FORMATTERS = new Map(Object.entries({ json, yaml, smart }));

export function formatter(name: string): (value: unknown) => string {
  const format = FORMATTERS.get(name);
  if (!format) throw new UsageError(`invalid value "${name}" for option --format: unknown format "${name}"`);
  return format;
}
