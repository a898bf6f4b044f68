// The data that the module in terraform/ deploys. The rest of that folder knows no bundle or charm by name.
import { basename } from "node:path";
import * as v from "valibot";
import { parse } from "yaml";
import type { Metadata } from "../juju/description.ts";
import { PackError } from "./errors.ts";
import type { CharmFile } from "./files.ts";
import { type HclObject, hcl } from "./hcl.ts";

// Strict, so that a bundle cannot say something that the module then leaves out.

const Text = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));
const Option = v.pipe(
  Text,
  v.check((text) => !/^include-(file|base64):/.test(text), "it includes no file"),
);
const End = v.pipe(v.string(), v.regex(/^[^:]+:[^:]+$/, "it needs application:endpoint"));
const Machine = v.strictObject({ base: v.optional(v.string()), constraints: v.optional(v.string()) });

const Application = v.strictObject({
  ...Machine.entries,
  charm: v.string(),
  channel: v.optional(v.string()),
  revision: v.optional(v.number()),
  num_units: v.optional(v.number(), 0),
  to: v.optional(v.array(Text), []),
  expose: v.optional(v.boolean()),
  options: v.optional(v.record(v.string(), Option)),
});

const Bundle = v.strictObject({
  name: v.optional(v.string()),
  description: v.optional(v.string()),
  "default-base": v.string(),
  machines: v.optional(v.record(v.string(), v.nullable(Machine, {})), {}),
  applications: v.record(v.string(), Application),
  relations: v.array(v.strictTuple([End, End])),
});

type Application = v.InferOutput<typeof Application>;
type Bundle = v.InferOutput<typeof Bundle>;

/** `bundles` has the text of each bundle, by the name of its file without `.yaml`. */
export function terraformFiles(bundles: Readonly<Record<string, string>>, charms: readonly Metadata[]): CharmFile[] {
  const endpoints = Object.fromEntries(charms.map((charm) => [charm.name, endpointsOf(charm)]));
  const declared = mapValues(bundles, (text, name) => {
    const refuse = (at: string, why: string): never => {
      throw new PackError(`The Terraform module cannot express ${at} of bundles/${name}.yaml: ${why}.`);
    };
    const { success, output, issues } = v.safeParse(Bundle, parse(text));
    return success ? bundleData(output, refuse) : refuse(v.getDotPath(issues[0]) ?? "any", issues[0].message);
  });
  return [
    localsFile("bundles", "bundles/*.yaml", declared),
    localsFile("endpoints", "the charms' declarations", endpoints),
  ];
}

function localsFile(name: string, source: string, value: HclObject): CharmFile {
  const notice = `# Generated from ${source} by \`npm run generate\`. Do not edit.`;
  return { path: `terraform/${name}.tf`, content: `${notice}\n\nlocals ${hcl({ [name]: value })}\n` };
}

/** With underscores in the keys, as the modules of Canonical's charms have them. */
function endpointsOf({ provides = {}, requires = {} }: Metadata): HclObject {
  return mapValues({ provides, requires }, (endpoints) =>
    Object.fromEntries(Object.keys(endpoints).map((name) => [name.replaceAll("-", "_"), name])),
  );
}

function bundleData(bundle: Bundle, refuse: (at: string, why: string) => never): HclObject {
  const base = bundle["default-base"];
  return {
    machines: mapValues(bundle.machines, (machine) => ({ base, ...machine })),
    applications: mapValues(bundle.applications, (application, name) => {
      const { charm, num_units, to, options, ...same } = application;
      const placement =
        placementOf(application, bundle) ??
        refuse(
          `applications.${name}.to`,
          "it takes distinct listed machines, or one application that is beside no other",
        );
      const isOurs = charm.endsWith(".charm");
      if (isOurs && num_units === 0) refuse(`applications.${name}.num_units`, "only a subordinate has no units");
      // A charm of this project has no name to deploy until the caller says where it is published.
      const source = isOurs ? { own_charm: basename(charm, ".charm") } : { charm };
      return { ...source, base, units: num_units, ...placement, ...same, config: options };
    }),
    integrations: bundle.relations,
  };
}

function placementOf({ to }: Application, { machines, applications }: Bundle): HclObject | undefined {
  const areMachines = (targets: string[]) => targets.every((target) => Object.hasOwn(machines, target));
  const [first] = to;
  if (first === undefined) return {};
  if (areMachines(to)) return new Set(to).size === to.length ? { machines: to } : undefined;
  const host = applications[first];
  return host && areMachines(host.to) && to.every((target) => target === first) ? { beside: first } : undefined;
}

function mapValues<From, To>(record: Readonly<Record<string, From>>, change: (value: From, key: string) => To) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}
