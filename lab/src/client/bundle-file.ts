import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as v from "valibot";
import { reasonOf } from "../../../src/machine/messages.ts";
import { type Seat, seatsOf } from "./bundle-placement.ts";
import { storageDirective } from "./storage-directive.ts";
import { readYaml } from "./yaml-file.ts";

/** Keys that choose what to rent or download, or that only describe. The lab has one kind of machine and no Charmhub. */
const ignored = (...keys: string[]) => Object.fromEntries(keys.map((key) => [key, v.optional(v.unknown())]));
const PLATFORM = ignored("base", "series", "constraints", "annotations");

const Text = v.pipe(v.union([v.string(), v.number()]), v.transform(String));

const Application = v.strictObject({
  ...PLATFORM,
  ...ignored("channel", "revision"),
  charm: v.string(),
  expose: v.optional(v.boolean(), false),
  num_units: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0)), 0),
  to: v.optional(v.array(Text), []),
  options: v.optional(v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])), {}),
  storage: v.optional(v.record(v.string(), v.pipe(Text, v.transform(storageDirective))), {}),
  resources: v.optional(v.record(v.string(), v.string()), {}),
});

const Bundle = v.strictObject({
  ...ignored("name", "description", "docs", "issues", "source", "website", "tags", "default-base", "series"),
  machines: v.optional(v.record(v.string(), v.nullable(v.strictObject(PLATFORM))), {}),
  applications: v.record(v.string(), Application),
  relations: v.optional(v.array(v.strictTuple([v.string(), v.string()])), []),
});

export type Bundle = v.InferOutput<typeof Bundle> & {
  /** What its paths are relative to. */
  readonly folder: string;
  readonly seats: readonly Seat[];
};

function withIncluded<Value>(value: Value, folder: string): Value | string {
  const [, form, path] = /^include-(file|base64):\/\/(.+)$/.exec(String(value)) ?? [];
  return path ? readFileSync(resolve(folder, path), form === "file" ? "utf8" : "base64") : value;
}

export function readBundle(file: string): Bundle {
  const bundle = { ...readYaml(file, Bundle), folder: dirname(resolve(file)) };
  for (const { options } of Object.values(bundle.applications)) {
    for (const [option, value] of Object.entries(options)) options[option] = withIncluded(value, bundle.folder);
  }
  const unknown = bundle.relations.flat().find((end) => !Object.hasOwn(bundle.applications, end.replace(/:.*/, "")));
  if (unknown) throw new Error(`${file}: the relation with "${unknown}" refers to an application not in this bundle`);
  try {
    return { ...bundle, seats: seatsOf(bundle.applications, Object.keys(bundle.machines)) };
  } catch (error) {
    throw new Error(`${file}: ${reasonOf(error)}`);
  }
}
