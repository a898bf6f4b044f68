import {
  Composer,
  type CST,
  type Document,
  type ErrorCode,
  isAlias,
  isCollection,
  isPair,
  isScalar,
  Lexer,
  Parser,
  visit,
} from "yaml";
import { plainText } from "./text.ts";

export type Mapping = Readonly<Record<string, unknown>>;

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Each holds with every alias written out. A thorough audit policy has 7 levels and a few hundred values. */
const MOST_LEVELS = 32;
const MOST_VALUES = 10_000;
const MOST_CHARACTERS = 1 << 20;
/** Counts spaces, comments and punctuation too, so that reading stops long before the values can be counted. */
const MOST_LEXEMES = 10 * MOST_VALUES;

const TOO_DEEP = `it is nested more than ${MOST_LEVELS} deep`;
const TOO_MANY = `it has more than ${MOST_VALUES} keys and values`;

const LACKS_COLON = "a key needs a colon and a space after it";
const HINTS: Partial<Record<ErrorCode, string>> = {
  BAD_SCALAR_START: "text starts with a sign that needs quotes",
  DUPLICATE_KEY: "a key is repeated",
  MULTILINE_IMPLICIT_KEY: LACKS_COLON,
  TAB_AS_INDENT: "a tab indents a line",
};

/** Text copied from a web page has these. To YAML they are letters, though they look like spaces. */
const NO_BREAK_SPACE = "\u00a0";
const HAS_NO_BREAK_SPACE = "a no-break space stands for a plain one";

export interface Dialect {
  /** Every scalar but null stays as it is spelt, so `on` and `0755` are text. */
  readonly asText?: boolean;
  /** Otherwise the last of two equal keys wins, as it does for Python. */
  readonly uniqueKeys?: boolean;
}

/**
 * Reads an option's YAML, in which nothing at all is an empty mapping.
 * Errors give a position and quote nothing, since the text may hold a credential.
 */
export function parseMapping(text: string, example: string, dialect: Dialect = {}): Mapping {
  if (["", "{}"].includes(text.trim())) return {};
  let value: unknown;
  try {
    value = parseValue(plainText(text), dialect) ?? {};
  } catch (error) {
    throw new Error(`${(error as Error).message} (it is a mapping, such as ${example})`);
  }
  if (!isMapping(value)) throw new Error(`it is not a mapping (such as ${example})`);
  return value;
}

function parseValue(text: string, { asText = false, uniqueKeys = false }: Dialect): unknown {
  const schema = asText ? { schema: "failsafe", customTags: ["null" as const] } : { schema: "yaml-1.1" };
  const documents = [...new Composer({ ...schema, uniqueKeys, logLevel: "error" }).compose(tokenize(text), true)];
  const invalid = (offset: number, hint?: string) =>
    new Error(`it is not valid YAML at ${placeOf(text, offset)}${hint ? `, where ${hint}` : ""}`);

  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) {
    const isPasted = text.slice(...error.pos).includes(NO_BREAK_SPACE);
    throw invalid(error.pos[0], isPasted ? HAS_NO_BREAK_SPACE : HINTS[error.code]);
  }
  // A file may end in `---`.
  const [document, ...others] = documents;
  const second = others.find(({ contents }) => !isScalar(contents) || contents.source);
  if (second) throw invalid(second.range[0], "a second document starts");
  if (!document) return undefined;

  checkExpansion(document, findTargets(document, invalid));
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    throw new Error("it is not valid YAML for its tags or merge keys");
  }
}

/** Stops at the limits, before any recursive code has seen the text. */
function* tokenize(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The document and the scalar being read are on the stack too.
    if (parser.stack.length > MOST_LEVELS + 2) throw new Error(TOO_DEEP);
    if (++count > MOST_LEXEMES) throw new Error(TOO_MANY);
  }
  yield* parser.end();
}

/** The node that each alias stands for. On the way, it refuses keys that are typing errors, as in `{a:1}`. */
function findTargets(document: Document, invalid: (offset: number, hint: string) => Error): Map<unknown, unknown> {
  const [anchors, targets] = [new Map<string, unknown>(), new Map<unknown, unknown>()];
  visit(document, {
    Value(_, node) {
      if (node.anchor) anchors.set(node.anchor, node);
    },
    Alias(_, alias) {
      if (!anchors.has(alias.source)) throw invalid(alias.range?.[0] ?? 0, "an alias has no anchor");
      targets.set(alias, anchors.get(alias.source));
    },
    Pair(_, { key, value }) {
      if (!isScalar(key)) return;
      const [name, offset] = [key.source ?? "", key.range?.[0] ?? 0];
      if (name.includes(NO_BREAK_SPACE)) throw invalid(offset, HAS_NO_BREAK_SPACE);
      if (value === null && /[:=]/.test(name)) throw invalid(offset, LACKS_COLON);
    },
  });
  return targets;
}

/** The library's own count of aliases misses circles, and merges of empty mappings. */
function checkExpansion(document: Document, targets: ReadonlyMap<unknown, unknown>): void {
  let [values, characters] = [0, 0];
  const measure = (node: unknown, level: number): void => {
    if (isAlias(node)) measure(targets.get(node), level);
    else if (isPair(node)) for (const part of [node.key, node.value]) measure(part, level);
    else if (++values > MOST_VALUES) throw new Error(TOO_MANY);
    else if (isScalar(node)) characters += node.source?.length ?? 0;
    else if (isCollection(node)) {
      if (level > MOST_LEVELS) throw new Error(TOO_DEEP);
      for (const item of node.items) measure(item, level + 1);
    }
  };
  measure(document.contents, 1);
  if (characters > MOST_CHARACTERS) throw new Error(`its values have more than ${MOST_CHARACTERS} characters`);
}

function placeOf(text: string, offset: number): string {
  const lines = text.slice(0, offset).split("\n");
  return `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
}
