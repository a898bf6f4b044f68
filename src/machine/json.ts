import * as v from "valibot";

/** Reads JSON that something else wrote. Undefined if it is absent, malformed or of another shape: it never throws. */
export function readJson<T>(schema: v.GenericSchema<unknown, T>, text: string | undefined): T | undefined {
  if (text === undefined) return undefined;
  try {
    return v.parse(schema, JSON.parse(text));
  } catch {
    return undefined;
  }
}
