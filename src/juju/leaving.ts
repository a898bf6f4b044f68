import type { JujuEvent } from "./event.ts";
import type { Model } from "./model/model.ts";

const LEAVING = "charm.v1.leaving";

/** Whether an earlier hook has found out. */
export const wasLeaving = async (model: Model): Promise<boolean> => !!(await model.unit.state.read())[LEAVING];

/**
 * Whether this unit is being removed. Juju takes a dying unit's relations away one hook at a time, and steps that
 * acted on that view would tell the rest of the model that everyone has left. Only some of those hooks say why they
 * run, so the answer is kept: a dying unit never recovers. Undefined if only `goal-state` could tell, and it fails.
 */
export async function isLeaving(model: Model, { kind, name, relation }: JujuEvent): Promise<boolean | undefined> {
  if (kind === "hook" && (name === "stop" || name === "remove")) return true;
  if (await wasLeaving(model)) return true;
  if (kind === "action") return false;

  const isAmbiguous = /-(relation-broken|storage-detaching)$/.test(name);
  const leaving = isAmbiguous ? (await model.goalStateIfKnown())?.isDying : relation?.departingUnit === model.unit.name;
  if (leaving) model.unit.state.update({ [LEAVING]: "true" });
  return leaving;
}
