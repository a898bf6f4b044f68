/** An action's parameters: whatever an option can be, and lists and objects of those. */
import { reasonOf } from "../machine/messages.ts";
import type { ParameterDescription } from "./description.ts";
import { type Parameter, type ParameterSet, scalars, type Values } from "./input.ts";

/** What `param.array` and `param.object` take. */
export interface CompoundDeclaration {
  readonly description: string;
  readonly required?: boolean;
}

/** The part of a JSON Schema that says which of these parameters there are. */
export function schemaOf(params: ParameterSet) {
  const required = Object.keys(params).filter((name) => params[name]?.required);
  const properties = Object.fromEntries(Object.entries(params).map(([name, { schema }]) => [name, schema]));
  return { properties, ...(required.length > 0 && { required }) };
}

/** Parses each value. An error starts with the name of the one that was refused. */
export function readAll<P extends ParameterSet>(params: P, given: Readonly<Record<string, unknown>>): Values<P> {
  const entries = Object.entries(params).map(([name, parameter]) => [name, readPart(name, parameter, given[name])]);
  return Object.fromEntries(entries);
}

function readPart<T>(name: string, parameter: Parameter<T>, raw: unknown): T {
  try {
    return parameter.read(raw);
  } catch (cause) {
    throw new Error(`${name}: ${reasonOf(cause)}`, { cause });
  }
}

/** Juju has already checked each value against the schema. */
function compound<Raw, T>(required: boolean, schema: ParameterDescription, empty: Raw, read: (raw: Raw) => T) {
  return { required, schema, read: (raw: unknown) => read((raw ?? empty) as Raw) };
}

/** Declares an action's parameter. */
export const param = {
  ...scalars,

  /** Given as `names=[a,b]`. It is empty if it is left out. */
  array<T>(declaration: CompoundDeclaration & { readonly items: Parameter<T> }): Parameter<NonNullable<T>[]> {
    const { description, required = false, items } = declaration;
    return compound(required, { type: "array", description, items: items.schema }, [], (list: unknown[]) =>
      list.map((item, index) => readPart(`item ${index + 1}`, items, item) as NonNullable<T>),
    );
  },

  /** Given as `limits.cpu=2`. If it is left out, its properties have their defaults. */
  object<P extends ParameterSet>(declaration: CompoundDeclaration & { readonly properties: P }): Parameter<Values<P>> {
    const { description, properties } = declaration;
    const shape = schemaOf(properties);
    const schema = { type: "object", description, ...shape, additionalProperties: false } as const;
    return compound(declaration.required ?? !!shape.required, schema, {}, (given) => readAll(properties, given));
  },
};
