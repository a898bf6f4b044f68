import type {
  CharmDescription,
  OptionDescription,
  OptionValue,
  ParameterDescription,
  StorageDescription,
} from "../../juju/description.ts";
import { own } from "./data.ts";
import { JujuError } from "./errors.ts";
import type { Config, Endpoint } from "./state.ts";

const SECTIONS = { provides: "provider", requires: "requirer", peers: "peer" } as const;
const JUJU_INFO: Endpoint = {
  name: "juju-info",
  role: "provider",
  interface: "juju-info",
  container: false,
  limit: undefined,
  implicit: true,
};

export function endpointsOf({ metadata }: CharmDescription): Endpoint[] {
  const declared = (["provides", "requires", "peers"] as const).flatMap((section) =>
    Object.entries(metadata[section] ?? {}).map(([name, endpoint]) => ({
      name,
      role: SECTIONS[section],
      interface: endpoint.interface,
      container: endpoint.scope === "container",
      limit: endpoint.limit,
      implicit: false,
    })),
  );
  return [...declared, JUJU_INFO];
}

export function declares({ metadata }: CharmDescription, endpoint: string): boolean {
  const sections = [metadata.provides, metadata.requires, metadata.peers];
  return endpoint === JUJU_INFO.name || sections.some((section) => own(section, endpoint));
}

export const isBinding = (charm: CharmDescription, name: string): boolean =>
  declares(charm, name) || Object.hasOwn(charm.metadata["extra-bindings"] ?? {}, name);

export function checkCharm(charm: CharmDescription): void {
  const refuse = (reason: string) => new JujuError(`charm "${charm.metadata.name}" ${reason}`);
  const endpoints = endpointsOf(charm).filter(({ implicit }) => !implicit);
  const names = new Set<string>();
  for (const { name } of endpoints) {
    if (!/^[a-z][a-z0-9]*([-_][a-z0-9]+)*$/.test(name)) throw refuse(`has an invalid endpoint name: "${name}"`);
    if (names.has(name)) throw refuse(`using a duplicated relation name: "${name}"`);
    names.add(name);
  }
  for (const name of Object.keys(charm.actions)) {
    if (!/^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(name)) throw refuse(`has a bad action name: "${name}"`);
  }
  if (charm.metadata.subordinate && !endpoints.some(({ role, container }) => role === "requirer" && container)) {
    throw refuse('is subordinate but lacks a "requires" relation with container scope');
  }
}

export function fits(type: string, value: unknown): boolean {
  switch (type) {
    case "int":
    case "integer":
      return Number.isInteger(value);
    case "float":
    case "number":
      return Number.isFinite(value);
    case "secret":
      return typeof value === "string" && /^(secret:(\/\/[0-9a-f-]{36}\/)?[0-9a-z]{20})?$/.test(value);
    case "array":
      return Array.isArray(value);
    case "object":
      return typeof value === "object" && value !== null && !Array.isArray(value);
    default:
      return typeof value === type;
  }
}

/** As Go's `strconv.ParseBool`. */
export function parseBoolean(text: string): boolean | undefined {
  if (/^(1|t|T|true|TRUE|True)$/.test(text)) return true;
  return /^(0|f|F|false|FALSE|False)$/.test(text) ? false : undefined;
}

function fromText(type: OptionDescription["type"], text: string): OptionValue | undefined {
  if (type === "boolean") return parseBoolean(text);
  if (type === "int") return /^[-+]?\d+$/.test(text) ? Number(text) : undefined;
  if (type === "float") return text.trim() === "" ? undefined : Number(text);
  return text;
}

export function optionOf(charm: CharmDescription, name: string): OptionDescription {
  const option = own(charm.config.options, name);
  if (!option) throw new JujuError(`unknown option "${name}"`);
  return option;
}

/** Checks values against their options. Text is converted, as it is when it comes from the command line. */
export function parseConfig(charm: CharmDescription, values: Config): Config {
  const entries = Object.entries(values).map(([name, given]) => {
    const { type } = optionOf(charm, name);
    const value = typeof given === "string" ? fromText(type, given) : given;
    if (value === undefined || !fits(type, value)) {
      throw new JujuError(`option "${name}" expected ${type}, got ${JSON.stringify(given)}`);
    }
    return [name, value] as const;
  });
  return Object.fromEntries(entries);
}

/** The values that are still valid for a charm. Juju drops the others silently. */
export function validConfig(charm: CharmDescription, values: Config): Config {
  const valid = ([name, value]: [string, OptionValue]) => fits(own(charm.config.options, name)?.type ?? "", value);
  return Object.fromEntries(Object.entries(values).filter(valid));
}

function withDefaults(declared: Readonly<Record<string, { readonly default?: OptionValue }>> = {}): Config {
  return Object.fromEntries(
    Object.entries(declared).flatMap(([name, { default: value }]) => (value == null ? [] : [[name, value]])),
  );
}

export function effectiveConfig(charm: CharmDescription, values: Config): Config {
  return { ...withDefaults(charm.config.options), ...validConfig(charm, values) };
}

/** In the words of Juju's JSON Schema validator. */
function violations(schema: ParameterDescription, value: unknown, path: string): string[] {
  const { type, items, properties, required = [], additionalProperties = true } = schema;
  if (![type].flat().some((each) => fits(each, value)))
    return [`${path} : must be of type ${type}, given ${JSON.stringify(value)}`];
  if (schema.enum?.every((choice) => choice !== value))
    return [
      `${path} : must match one of the enum values ${JSON.stringify(schema.enum)}, given ${JSON.stringify(value)}`,
    ];
  if (Array.isArray(value)) return items ? value.flatMap((item, at) => violations(items, item, `${path}.${at}`)) : [];
  if (typeof value !== "object" || !value) return [];
  const missing = required.filter((key) => !Object.hasOwn(value, key));
  return [
    ...missing.map((key) => `${path} : "${key}" property is missing and required`),
    ...Object.entries(value).flatMap(([key, part]) => {
      const declared = own(properties, key);
      if (declared) return violations(declared, part, `${path}.${key}`);
      return additionalProperties ? [] : `${path} : additional property "${key}" is not allowed`;
    }),
  ];
}

export function actionParams(
  charm: CharmDescription,
  name: string,
  given: Readonly<Record<string, unknown>>,
  isJuju4: boolean,
): Record<string, unknown> {
  const action = own(charm.actions, name);
  if (!action) throw new JujuError(`action "${name}" not defined for charm "${charm.metadata.name}"`);
  const additionalProperties = action.additionalProperties ?? !isJuju4;
  const schema = { ...action, type: "object", properties: action.params, additionalProperties } as const;
  const problems = violations(schema, given, "(root)");
  if (problems.length > 0) throw new JujuError(`validation failed: ${problems.join("; ")}`);
  return { ...withDefaults(action.params), ...given };
}

/** How many instances a unit may have. Ranges are written `2`, `0-1`, `1-` or `1+`. */
export function storageRange(storage: StorageDescription): { min: number; max: number } {
  const [, min = "1", open, max] = /^(\d+)([-+])?(\d+)?$/.exec(String(storage.multiple?.range ?? "1")) ?? [];
  return { min: Number(min), max: open ? Number(max ?? Number.POSITIVE_INFINITY) : Number(min) };
}
