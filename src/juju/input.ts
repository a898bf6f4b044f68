import { reasonOf } from "../machine/messages.ts";
import { plainText } from "../machine/text.ts";
import type { OptionDescription, OptionValue, ParameterDescription } from "./description.ts";
import { oneOf } from "./parse.ts";

/** An action's parameter: what Juju is told about it, and how its raw value becomes a `T`. */
export interface Parameter<T> {
  readonly required: boolean;
  readonly schema: ParameterDescription;
  /** Throws an error that names what is wrong with the value. */
  read(raw: unknown): T;
}

/** What can be a charm's option as well as a parameter. */
export interface Input<T> extends OptionDescription, Parameter<T> {}

export type Inputs = Readonly<Record<string, Input<unknown>>>;
export type ParameterSet = Readonly<Record<string, Parameter<unknown>>>;

/** What steps and actions see of these declarations. */
export type Values<P extends ParameterSet> = { readonly [Name in keyof P]: ReturnType<P[Name]["read"]> };

/** What `option.string` and its like take. */
export interface Declaration<Raw, T> {
  readonly description: string;
  readonly default?: Raw;
  readonly required?: boolean;
  /** To refuse a value, throw an error that names the offending part and shows a good one. */
  readonly parse?: (raw: Raw) => T;
  /** Keeps text as it came, for a document. Otherwise it is trimmed, byte-order mark included, and its lines end in LF. */
  readonly verbatim?: Raw extends string ? boolean : never;
  /** The most characters that text may have: by default 65536, or 1048576 if it is verbatim. */
  readonly maxLength?: Raw extends string ? number : never;
  /**
   * For a parameter: also takes what `juju run` reads as an integer, and hands `parse` its digits. Not for names, since
   * Juju reads 010 as 8.
   */
  readonly orInteger?: Raw extends string ? boolean : never;
}

function digitsOf(integer: number): string {
  if (!Number.isSafeInteger(integer)) throw new Error("it is too large to pass as a number: use --string-args");
  return `${integer}`;
}

function readText(text: string, verbatim: boolean, maxLength: number): string {
  if (text.length > maxLength) throw new Error(`it has ${text.length} characters, and the limit is ${maxLength}`);
  if (text.includes("\0")) throw new Error("it is not plain text: if it came from a file, save that as UTF-8");
  return verbatim ? text : plainText(text).trim();
}

/** Fits a reason into a status, however much it quotes. Its example is at the end, so the middle goes. */
function abridge(reason: string): string {
  const line = reason.replace(/\p{Cc}/gu, " ");
  return line.length > 300 ? `${line.slice(0, 100)}…${line.slice(-200)}` : line;
}

const JSON_TYPES = { string: "string", secret: "string", int: "integer", float: "number", boolean: "boolean" } as const;

function inputOf<Raw extends OptionValue>(type: OptionDescription["type"]) {
  function declare<T = Raw>(
    declaration: Declaration<Raw, T> & ({ default: Raw } | { required: true }),
  ): Input<NoInfer<T>>;
  function declare<T = Raw>(declaration: Declaration<Raw, T>): Input<NoInfer<T> | undefined>;
  function declare({
    parse = (raw) => raw,
    required = false,
    verbatim = false,
    orInteger = false,
    maxLength = verbatim ? 1 << 20 : 1 << 16,
    ...described
  }: Omit<Declaration<Raw, unknown>, "verbatim" | "maxLength" | "orInteger"> & {
    orInteger?: boolean;
    verbatim?: boolean;
    maxLength?: number;
  }): Input<unknown> {
    return {
      type,
      required,
      ...described,
      schema: {
        type: orInteger ? ["string", "integer"] : JSON_TYPES[type],
        ...(described.default !== undefined && { default: described.default }),
        description: described.description,
      },
      read(raw = described.default) {
        if (raw === undefined) {
          if (required) throw new Error("it has to be set");
          return undefined;
        }
        try {
          // Juju has already checked the value against `type`.
          const value = orInteger && typeof raw === "number" ? digitsOf(raw) : raw;
          return parse((typeof value === "string" ? readText(value, verbatim, maxLength) : value) as Raw);
        } catch (error) {
          throw new Error(abridge(reasonOf(error)), { cause: error });
        }
      },
    };
  }
  return declare;
}

/** What `option.enum` and `param.enum` take. */
export interface EnumDeclaration<Choice extends string> {
  readonly description: string;
  readonly choices: readonly [Choice, Choice, ...Choice[]];
  readonly default?: NoInfer<Choice>;
  readonly required?: boolean;
}

function enumOf<const Choice extends string>(
  declaration: EnumDeclaration<Choice> & ({ default: string } | { required: true }),
): Input<Choice>;
function enumOf<const Choice extends string>(declaration: EnumDeclaration<Choice>): Input<Choice | undefined>;
function enumOf({ choices, ...declaration }: EnumDeclaration<string>): Input<string | undefined> {
  const input = inputOf<string>("string")({ ...declaration, parse: oneOf(choices) });
  return { ...input, schema: { ...input.schema, enum: choices } };
}

export const scalars = {
  string: inputOf<string>("string"),
  int: inputOf<number>("int"),
  float: inputOf<number>("float"),
  boolean: inputOf<boolean>("boolean"),
  /** A boolean that is false unless it is given. */
  flag: (description: string) => inputOf<boolean>("boolean")({ description, default: false }),
  /** One of some words. Juju refuses any other for a parameter, and the charm does for an option. */
  enum: enumOf,
};

/** Declares a charm's option. The value of a `secret` option is the secret's URI. */
export const option = { ...scalars, secret: inputOf<string>("secret") };
