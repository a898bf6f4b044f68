import { parse, YAMLError } from "yaml";

export type Mapping = Readonly<Record<string, unknown>>;

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/**
 * Reads an option's YAML, in which nothing at all is an empty mapping. With the `failsafe` schema every scalar is text.
 * Errors give a position and quote nothing, since the text may hold a credential.
 */
export function parseMapping(text: string, example: string, schema: "yaml-1.1" | "failsafe" = "yaml-1.1"): Mapping {
  if (/^\s*(\{\})?\s*$/.test(text)) return {};
  let value: unknown;
  try {
    value = parse(text, { schema, logLevel: "error" }) ?? {};
  } catch (error) {
    const [at] = (error instanceof YAMLError && error.linePos) || [];
    const place = at ? `at line ${at.line}, column ${at.col}` : "for its aliases";
    throw new Error(`it is not valid YAML ${place} (it is a mapping, such as ${example})`);
  }
  if (!isMapping(value)) throw new Error(`it is not a mapping (such as ${example})`);
  return value;
}
