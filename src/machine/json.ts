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

/** The largest real value, a Python control plane's `creds`, grows by under a kilobyte for each worker. */
const MOST_CHARACTERS = 8 << 20;
const MOST_LEVELS = 32;

/** Like `readJson`, for what another charm or a backup holds. Text that is too long or too deep is never parsed. */
export function readUntrustedJson<T>(
  schema: v.GenericSchema<unknown, T>,
  text: string | undefined,
  mostCharacters = MOST_CHARACTERS,
): T | undefined {
  return text === undefined || text.length > mostCharacters || isTooDeep(text) ? undefined : readJson(schema, text);
}

function isTooDeep(text: string): boolean {
  let [level, isQuoted] = [0, false];
  for (const [mark] of text.matchAll(/\\.|["[\]{}]/gs)) {
    if (mark === '"') isQuoted = !isQuoted;
    else if (isQuoted) continue;
    else if (mark !== "[" && mark !== "{") level--;
    else if (++level > MOST_LEVELS) return true;
  }
  return false;
}
