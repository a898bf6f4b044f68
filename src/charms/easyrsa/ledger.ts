/**
 * The pairs issued to each unit, in one Juju secret per unit. A leader cannot read its predecessor's answers, and
 * without this every change of leader would reissue every certificate and restart the whole cluster.
 */
import * as v from "valibot";
import { type Model, readJson } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";

const PREFIX = "issued:";
const VERSION = "1";

const pairList = v.array(v.object({ cert: v.string(), key: v.string() }));

export async function recall(model: Model, unit: string): Promise<KeyPair[]> {
  const stored = await model.secrets.read({ label: PREFIX + unit });
  return (stored?.version === VERSION && readJson(pairList, stored.pairs)) || [];
}

export async function record(model: Model, unit: string, pairs: readonly KeyPair[]): Promise<void> {
  await model.secrets.put(PREFIX + unit, { version: VERSION, pairs: JSON.stringify(pairs) });
}

/** Forgets every unit but those `served` and those that this leader has yet to be shown. */
export async function forgetOthers(model: Model, served: ReadonlySet<string>): Promise<void> {
  // The one secret besides is the CA's.
  if ((await model.secrets.count()) <= served.size + 1) return;
  const goal = await model.goalState();
  if (goal.isDying) return;
  for (const { label } of await model.secrets.owned()) {
    const unit = label.slice(PREFIX.length);
    if (label.startsWith(PREFIX) && !served.has(unit) && goal.fateOf(unit) !== "alive")
      await model.secrets.remove(label);
  }
}
