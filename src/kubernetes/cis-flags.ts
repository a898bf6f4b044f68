import * as v from "valibot";
import { blocked, type Context, readJson } from "../juju/index.ts";
import { inheritedCisFlags } from "./adopt/node.ts";
import type { Flags } from "./settings/extra.ts";

const KEY = "cis-flags.v1";

const flagValue = v.union([v.string(), v.number(), v.boolean(), v.array(v.string())]);
const flagsByComponent = v.record(v.string(), v.record(v.string(), flagValue));

export type FlagsByComponent = Readonly<Record<string, Flags>>;

/** A daemon's own flags with the remedies' on top. The operator's extra args go on top of these. It costs no process. */
export async function withCisFlags(context: Context, component: string, flags: Flags): Promise<Flags> {
  return mergeFlags(flags, (await readRemedyFlags(context))[component] ?? {});
}

/** A list adds to what is there, so that a remedy which enables one admission plugin disables no other. */
export function mergeFlags(base: Flags, added: Flags): Flags {
  const merged = { ...base };
  for (const [name, value] of Object.entries(added)) {
    const present = base[name] === undefined ? [] : String(base[name]).split(",");
    merged[name] = Array.isArray(value) ? [...new Set([...present, ...value])] : value;
  }
  return merged;
}

export async function readRemedyFlags(context: Context): Promise<FlagsByComponent> {
  const stored = (await context.model.unit.state.read())[KEY];
  if (stored === undefined) return adoptRemedyFlags(context);
  const flags = readJson(flagsByComponent, stored);
  if (!flags) throw blocked("The stored CIS remedies are damaged: run cis-benchmark apply=reset");
  return flags;
}

export function storeRemedyFlags({ model }: Context, flags: FlagsByComponent): void {
  model.unit.state.update({ [KEY]: JSON.stringify(flags) });
}

async function adoptRemedyFlags(context: Context): Promise<FlagsByComponent> {
  const flags = await inheritedCisFlags(context, flagsByComponent);
  if (flags) storeRemedyFlags(context, flags);
  return flags ?? {};
}
