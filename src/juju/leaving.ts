/** A unit that is being removed: how it finds out, and how it holds the removal up. */

import * as v from "valibot";
import type { Context } from "./context.ts";
import { unitRecord } from "./durable-record.ts";
import type { Model } from "./model/model.ts";
import { blocked, type Unmet } from "./status.ts";

export type Hook = Pick<Context, "event" | "host" | "model">;

const LEAVING = "charm.v1.leaving";
const TORN_DOWN = "charm.v1.torn-down";
const DISMANTLED = "charm.v1.dismantled";

const hasMark = async (model: Model, mark: string) => !!(await model.unit.state.read())[mark];

/** Whether an earlier hook has found out, and was not held. */
export const wasLeaving = (model: Model): Promise<boolean> => hasMark(model, LEAVING);

/**
 * Whether this unit is being removed. Juju takes a dying unit's relations away one hook at a time, and steps that
 * acted on that view would tell the rest of the model that everyone has left. Only some of those hooks say why they
 * run, so the answer is kept: a dying unit never recovers. Undefined if only `goal-state` could tell, and it fails.
 */
export async function isLeaving(hook: Hook): Promise<boolean | undefined> {
  const { event, model } = hook;
  if (await wasLeaving(model)) return true;
  if (event.kind === "action") return !!holdRecord(hook).read();

  const leaving = /-(relation-broken|storage-detaching)$/.test(event.name)
    ? (await model.goalStateIfKnown())?.isDying
    : /^(stop|remove)$/.test(event.name) || event.relation?.departingUnit === model.unit.name;
  if (leaving) model.unit.state.update({ [LEAVING]: "true" });
  return leaving;
}

/** True in `stop`, and in `remove` if an operator has skipped that. */
export async function beginsTeardown({ event, model }: Hook): Promise<boolean> {
  if (!/^(stop|remove)$/.test(event.name) || (event.name === "remove" && (await hasMark(model, TORN_DOWN))))
    return false;
  model.unit.state.update({ [TORN_DOWN]: "true" });
  return true;
}

/** Fails a hook on purpose. */
export class Held extends Error {}

const text = v.optional(v.string());

/** Why the last hook was held. A failed hook commits nothing to Juju, so this is on the disk. */
export const holdRecord = (unit: Omit<Hook, "event">) =>
  unitRecord(unit, "hold", v.object({ cause: v.string(), mend: text, look: text }));

/** Keeps Juju from going on with this unit's removal, which only a failed hook does. Juju retries it by itself. */
export async function holdRemoval(hook: Hook, { fault }: Unmet): Promise<never> {
  const { model } = hook;
  const wayOut = `To remove it regardless: juju remove-unit ${model.unit.name} --force`;
  const cause = model.redact(`Removal is held: ${fault.cause}. ${wayOut}`);
  holdRecord(hook).write({ cause, mend: fault.mend, look: fault.look });
  await model.unit.setStatus(blocked(cause));
  throw new Held(cause);
}

/**
 * Whether this unit is going because its whole deployment is: no unit stays, of its own application or of those that
 * are related on `dependents`. Juju hides subordinates, so if it shows no unit there, those on `witnesses` speak for
 * them. Undefined if there is nobody to go by. A yes is kept, since the relations that show it are about to go.
 */
export async function isDismantled(
  model: Model,
  dependents: readonly string[],
  witnesses: readonly string[] = [],
  /** Whether a dependent that is no subordinate had units as this one began to leave. They may be gone since. */
  hadPrincipal = false,
): Promise<boolean | undefined> {
  if (await hasMark(model, DISMANTLED)) return true;
  const goal = await model.goalStateIfKnown();
  if (!goal || goal.successors.length > 0) return false;

  const isShown =
    hadPrincipal || dependents.some((endpoint) => goal.listedOn(endpoint).some((name) => name.includes("/")));
  const deciding = isShown ? dependents : witnesses;
  for (const endpoint of [...dependents, ...deciding]) {
    if (goal.plannedUnitsOn(endpoint).length > 0) return false;
    // Nothing shows what becomes of the units in another model.
    for (const relation of await model.relations(endpoint))
      if (!goal.isLocal((await relation.appName()) ?? "")) return false;
  }
  if (deciding.every((endpoint) => goal.listedOn(endpoint).length === 0)) return undefined;
  model.unit.state.update({ [DISMANTLED]: "true" });
  return true;
}

/**
 * Whether the application may go with this unit, and its secrets with it. Juju does not show that an application is
 * dying. But one that is cannot have a unit that stays, so such a unit is the proof that it is not.
 */
export const mayBeLast = async (model: Model): Promise<boolean> => !(await model.goalStateIfKnown())?.successors.length;
