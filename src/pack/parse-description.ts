import * as v from "valibot";
import type { ActionDescription, CharmDescription, ParameterDescription } from "../juju/description.ts";
import { reasonOf } from "../machine/messages.ts";
import { PackError } from "./errors.ts";
import { fromJujuYaml } from "./juju-yaml.ts";

// These take what Juju takes from any charm, shorthands included, and keep what a CharmDescription can say.

const Value = v.union([v.string(), v.number(), v.boolean()]);
const Text = v.pipe(Value, v.transform(String));
const Prose = v.nullish(Text, "");
const Default = v.nullish(Value, () => undefined);

function mapOf<T>(schema: v.GenericSchema<unknown, T | undefined>) {
  const map: v.GenericSchema<unknown, Record<string, T | undefined>> = v.record(v.string(), schema);
  return v.pipe(v.nullish(map, {}), v.transform(withoutUndefined<T>));
}

function withoutUndefined<T>(record: Record<string, T | undefined>): Record<string, T> {
  return Object.fromEntries(Object.entries(record).filter((entry): entry is [string, T] => entry[1] !== undefined));
}

function leftOut(schema: v.GenericSchema) {
  return v.pipe(
    schema,
    v.transform(() => undefined),
  );
}

const Endpoint = v.pipe(
  v.unknown(),
  v.transform((value) => (typeof value === "string" ? { interface: value } : value)),
  v.object({
    interface: v.string(),
    scope: v.optional(v.picklist(["global", "container"])),
    limit: v.nullish(v.number(), () => undefined),
    optional: v.optional(v.boolean()),
  }),
);

const Resource = v.union([
  v.object({ type: v.optional(v.literal("file"), "file"), filename: v.string(), description: Prose }),
  leftOut(v.object({ type: v.literal("oci-image") })),
]);

const Storage = v.object({
  type: v.picklist(["filesystem", "block"]),
  description: v.optional(Text),
  location: v.optional(v.string()),
  "minimum-size": v.optional(Text),
  multiple: v.optional(v.object({ range: Text })),
});

const Metadata = v.object({
  name: v.string(),
  summary: Prose,
  description: Prose,
  subordinate: v.optional(v.boolean()),
  assumes: v.optional(
    v.pipe(
      v.array(v.unknown()),
      v.transform((features) => features.filter((feature) => typeof feature === "string")),
    ),
  ),
  provides: v.optional(mapOf(Endpoint)),
  requires: v.optional(mapOf(Endpoint)),
  peers: v.optional(mapOf(Endpoint)),
  "extra-bindings": v.optional(
    v.record(
      v.string(),
      v.pipe(
        v.unknown(),
        v.transform(() => null),
      ),
    ),
  ),
  resources: v.optional(mapOf(Resource)),
  storage: v.optional(mapOf(Storage)),
});

const Option = v.object({
  type: v.nullish(v.picklist(["string", "int", "float", "boolean", "secret"]), "string"),
  default: Default,
  description: Prose,
});

const ParameterType = v.picklist(["string", "integer", "number", "boolean", "array", "object"]);

const Schema: v.GenericSchema<unknown, ParameterDescription> = v.object({
  type: v.union([ParameterType, v.array(ParameterType)]),
  default: Default,
  description: Prose,
  enum: v.optional(v.array(Value)),
  items: v.optional(v.lazy(() => Schema)),
  properties: v.optional(
    v.record(
      v.string(),
      v.lazy(() => Schema),
    ),
  ),
  required: v.optional(v.array(v.string())),
  additionalProperties: v.optional(v.boolean()),
});

const Parameter = v.union([Schema, leftOut(v.object({}))]);

const Action = v.pipe(
  v.nullish(
    v.object({
      description: Prose,
      params: v.optional(v.nullable(v.record(v.string(), Parameter), {})),
      required: v.optional(v.array(v.string())),
      additionalProperties: v.optional(v.boolean()),
    }),
    {},
  ),
  v.transform(({ params, ...action }): ActionDescription => {
    if (!params) return action;
    // A parameter that was left out, such as one with no type, must still be let through.
    const incomplete = Object.values(params).includes(undefined);
    return { ...action, params: withoutUndefined(params), ...(incomplete && { additionalProperties: true }) };
  }),
);

/** `read` gives the text of one of the charm's files, or undefined if it has none by that name. */
export async function parseDescription(read: (name: string) => Promise<string | undefined>): Promise<CharmDescription> {
  const metadata = await read("metadata.yaml");
  if (metadata === undefined) throw new PackError("it has no metadata.yaml");
  return {
    metadata: parseFile("metadata.yaml", metadata, Metadata),
    config: parseFile("config.yaml", await read("config.yaml"), v.object({ options: mapOf(Option) })),
    actions: parseFile("actions.yaml", await read("actions.yaml"), mapOf(Action)),
  };
}

function parseFile<Output>(name: string, text: string | undefined, schema: v.GenericSchema<unknown, Output>): Output {
  try {
    return v.parse(schema, fromJujuYaml(text ?? "") ?? {});
  } catch (error) {
    const where = v.isValiError(error) ? v.getDotPath(error.issues[0]) : null;
    throw new PackError(`${name}${where ? `, at ${where}` : ""}: ${reasonOf(error)}`, { cause: error });
  }
}
