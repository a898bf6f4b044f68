/**
 * The pairs issued to each unit, in one Juju secret per unit. A leader cannot read its predecessor's answers, and
 * without this every change of leader would reissue every certificate and restart the whole cluster.
 */
import * as v from "valibot";
import { type Agenda, appOf, type Model, readJson } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";
import type { EasyRsa } from "./declarations.ts";

const PREFIX = "issued:";
const VERSION = "1";

export const pairList = v.array(v.object({ cert: v.string(), key: v.string() }));

export async function recall(model: Model, unit: string): Promise<KeyPair[]> {
  const stored = await model.secrets.read({ label: PREFIX + unit });
  return (stored?.version === VERSION && readJson(pairList, stored.pairs)) || [];
}

export async function record(model: Model, unit: string, pairs: readonly KeyPair[]): Promise<void> {
  await model.secrets.put(PREFIX + unit, { version: VERSION, pairs: JSON.stringify(pairs) });
}

/** Every unit's pairs. It costs two calls for each. */
export async function readLedger(model: Model): Promise<Record<string, KeyPair[]>> {
  const ledger: Record<string, KeyPair[]> = {};
  for (const unit of await recordedUnits(model)) ledger[unit] = await recall(model, unit);
  return ledger;
}

/** Forgets the units on the agenda but those `served`, and those that this leader may yet be shown, which it returns. */
export async function forgetOthers(
  { model, event }: EasyRsa,
  served: ReadonlySet<string>,
  agenda: Agenda,
): Promise<string[]> {
  const candidates = agenda.units && [...agenda.units].filter((unit) => !served.has(unit));
  // The one secret besides is the CA's.
  if (candidates?.length === 0 || (await model.secrets.count()) <= served.size + 1) return [];
  const goal = await model.goalState();
  if (goal.isDying) return [];
  const related = await Promise.all((await model.relations("client")).map((relation) => relation.appName()));

  const kept: string[] = [];
  for (const unit of candidates ?? (await recordedUnits(model)).filter((unit) => !served.has(unit))) {
    // Across models Juju cannot say, so a unit is kept until it is seen to leave or its relation ends.
    const hasLeft = event.relation?.departingUnit === unit || !related.includes(appOf(unit));
    const fate = goal.fateOf(unit);
    if (fate === "gone" || (fate === "unknown" && hasLeft)) await model.secrets.remove(PREFIX + unit);
    else kept.push(unit);
  }
  return kept;
}

async function recordedUnits(model: Model): Promise<string[]> {
  return (await model.secrets.owned()).flatMap(({ label }) =>
    label.startsWith(PREFIX) ? label.slice(PREFIX.length) : [],
  );
}
