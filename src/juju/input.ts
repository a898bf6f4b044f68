import type { OptionDescription, OptionValue } from "./description.ts";

/** One option or action parameter: what Juju is told about it, and how its raw value becomes a `T`. */
export interface Input<T> extends OptionDescription {
  readonly required: boolean;
  /** Throws an error that names what is wrong with the value. */
  read(raw: OptionValue | undefined): T;
}

export type Inputs = Readonly<Record<string, Input<unknown>>>;

export type Values<I extends Inputs> = { readonly [Name in keyof I]: ReturnType<I[Name]["read"]> };

interface Declaration<Raw, T> {
  readonly description: string;
  readonly default?: Raw;
  readonly required?: boolean;
  /** To refuse a value, throw an error that names the offending part and shows a good one. */
  readonly parse?: (raw: Raw) => T;
}

function inputOf<Raw extends OptionValue>(type: OptionDescription["type"]) {
  function declare<T = Raw>(declaration: Declaration<Raw, T> & ({ default: Raw } | { required: true })): Input<T>;
  function declare<T = Raw>(declaration: Declaration<Raw, T>): Input<T | undefined>;
  function declare({
    parse = (raw) => raw,
    required = false,
    ...described
  }: Declaration<Raw, unknown>): Input<unknown> {
    return {
      type,
      required,
      ...described,
      read(raw = described.default) {
        // Juju has already checked the value against `type`.
        if (raw !== undefined) return parse(raw as Raw);
        if (required) throw new Error("it has to be set");
        return undefined;
      },
    };
  }
  return declare;
}

/** Declares an action's parameter. */
export const param = {
  string: inputOf<string>("string"),
  int: inputOf<number>("int"),
  float: inputOf<number>("float"),
  boolean: inputOf<boolean>("boolean"),
};

/** Declares a charm's option. The value of a `secret` option is the secret's URI. */
export const option = { ...param, secret: inputOf<string>("secret") };

export const reasonOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
