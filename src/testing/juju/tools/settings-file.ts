import { isAlias, isMap, isScalar, isSeq, parseDocument, visit } from "yaml";
import { JujuError } from "../errors.ts";
import type { Data } from "../state.ts";

const MAX_KEY = 1024;
const UNPRINTABLE = /[^\t\n\r\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
/** Wherever YAML 1.1 may read JSON differently. */
const SUSPECT = /[\x85\u2028\u2029]|\\\/|\\ud[89a-f]/i;

function checkEscapes(quoted: string): void {
  for (const [sequence] of quoted.matchAll(/\\(?:u[0-9a-f]{4}|.)/gis)) {
    if (sequence === "\\/") throw new JujuError("yaml: found unknown escape character");
    if (/^\\ud[89a-f]/i.test(sequence)) throw new JujuError("yaml: found invalid Unicode character escape code");
  }
}

/** The common case, which needs no YAML parser: a flat JSON map of strings. */
function plainJson(text: string): Data | undefined {
  if (!text.startsWith("{") || SUSPECT.test(text)) return undefined;
  try {
    const data: Data = JSON.parse(text);
    const plain = Object.entries(data).every(([key, value]) => typeof value === "string" && key.length < MAX_KEY / 8);
    return plain ? data : undefined;
  } catch {
    return undefined;
  }
}

function scalarText(node: unknown): string {
  if (isMap(node) || isSeq(node)) {
    throw new JujuError(`yaml: unmarshal errors:\n  cannot unmarshal !!${isMap(node) ? "map" : "seq"} into string`);
  }
  if (!isScalar(node)) return "";
  const text = String(node.value ?? "");
  return node.type === "PLAIN" && /^(~|null|Null|NULL)$/.test(text) ? "" : text;
}

/** Reads the `--file` of `relation-set` and `state-set` as Juju does: as YAML 1.1, into a map of strings. */
export function parseSettings(input: string): Data {
  if (UNPRINTABLE.test(input)) throw new JujuError("yaml: control characters are not allowed");
  const plain = plainJson(input);
  if (plain) return plain;
  // To YAML 1.1 these three are line breaks: the first is folded to a space, and all swallow the spaces beside them.
  const text = input.replace(/[ \t]*\x85[ \t]*/g, " ").replace(/[ \t]*([\u2028\u2029])[ \t]*/g, "$1");
  const document = parseDocument(text, { schema: "failsafe", uniqueKeys: false, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw new JujuError(`yaml: ${error.message}`);
  visit(document, {
    Scalar: (_, { type, range }) => {
      if (type === "QUOTE_DOUBLE" && range) checkEscapes(text.slice(range[0], range[1]));
    },
  });
  const { contents } = document;
  if (!isMap(contents)) {
    if (!isSeq(contents) && scalarText(contents) === "") return {};
    throw new JujuError("yaml: unmarshal errors:\n  cannot unmarshal the input into map[string]string");
  }
  const entries = contents.items.map(({ key, value }) => {
    const name = scalarText(key);
    if (name.length > MAX_KEY) throw new JujuError("yaml: could not find expected ':'");
    return [name, scalarText(isAlias(value) ? value.resolve(document) : value)];
  });
  return Object.fromEntries(entries);
}
