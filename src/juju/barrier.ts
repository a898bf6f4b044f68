/**
 * "Wait until every unit confirms." How a unit confirms is up to the charm and its relations; a barrier says who has to,
 * who has not, and what the operator can do about it.
 */
import { some } from "../machine/messages.ts";
import type { Context } from "./context.ts";
import { leaderOf } from "./doctor/fault.ts";
import { compareUnits } from "./model/names.ts";
import { type Unmet, waiting } from "./status.ts";
import type { Bag } from "./tools/relations.ts";

export interface BarrierSpec<Stage extends string> {
  /** The subject of its fault. */
  readonly name: string;
  /** Opens its status, as in "Rotating the CA: waiting for …". */
  readonly heading?: string;
  /** For each stage, what completes "Waiting for a/1 to …". A function is given the roll's `about`. */
  readonly stages: Readonly<Record<Stage, string | ((about: string) => string)>>;
  /** The leader's action that checks with `isForced`. Without one, a unit that is off has to be started or removed. */
  readonly force?: string;
}

export interface Answers {
  readonly confirmed: readonly string[];
  /** Those that are there and have not. They are waited for even while they are being removed. */
  readonly silent?: readonly string[];
}

export interface Roll<Stage extends string> extends Answers {
  readonly stage: Stage;
  readonly about?: string;
  /** Who has to confirm, if not this application's planned units. Never take it from who has joined a relation. */
  readonly awaited?: readonly string[];
  /** Passes whoever is missing, and whatever `goal-state` says. */
  readonly isForced?: boolean;
  /** For the status: what to call one that is missing, and when forcing is right. */
  readonly wording?: { nameOf?(missing: string): string; readonly forceWhen?: string | undefined };
}

export interface Tally {
  /** Those known not to have confirmed: applications, then units in order. It can be empty at a barrier that holds. */
  readonly missing: readonly string[];
  /** Why the barrier holds, to throw or report. Undefined once it is passed. */
  readonly fault: Unmet | undefined;
}

export interface Barrier<Stage extends string> {
  /** It changes nothing and stops no step. */
  check(context: Context, roll: Roll<Stage>): Promise<Tally>;
}

const MOST_NAMED = 3;

export function barrier<Stage extends string>(spec: BarrierSpec<Stage>): Barrier<Stage> {
  return {
    async check(context, roll) {
      const { confirmed, silent = [], awaited, isForced } = roll;
      const expected = awaited ?? (await context.model.goalStateIfKnown())?.plannedUnits ?? [];
      const done = new Set(confirmed);
      const missing = inOrder([...new Set([...silent, ...expected.filter((name) => !done.has(name))])]);
      if (isForced) return { missing, fault: undefined };
      const fault = missing.length > 0 ? waitingFor(context, spec, roll, missing) : await findDoubt(context, spec.name);
      return { missing, fault };
    },
  };
}

/** Which units of a peer relation, this one included, have data that `confirms`. */
export async function askPeers({ model }: Context, endpoint: string, confirms: (data: Bag) => boolean) {
  const [peers] = await model.relations(endpoint);
  const self = { name: model.unit.name, data: (await peers?.ownUnit.read()) ?? {} };
  const answers = { confirmed: [] as string[], silent: [] as string[] };
  for (const { name, data } of [self, ...((await peers?.units()) ?? [])])
    answers[confirms(data) ? "confirmed" : "silent"].push(name);
  return answers satisfies Answers;
}

/** Why nobody being missing may prove nothing. */
async function findDoubt({ model }: Context, subject: string): Promise<Unmet | undefined> {
  const goal = await model.goalStateIfKnown();
  if (!goal) return model.goalStateFailure;
  // It sees everyone else leave.
  if (goal.isDying) return waiting("Waiting for a leader that is not being removed", { code: "unconfirmed", subject });
  return undefined;
}

function waitingFor<Stage extends string>(
  { model }: Context,
  { name, heading, stages, force }: BarrierSpec<Stage>,
  { stage, about = "", wording: { nameOf = String, forceWhen = "if they cannot" } = {} }: Roll<Stage>,
  missing: readonly string[],
): Unmet {
  const task: string | ((about: string) => string) = stages[stage];
  const opening = heading ? `${heading}: waiting` : "Waiting";
  const wait = `for ${some(missing.map(nameOf), MOST_NAMED)} to ${typeof task === "string" ? task : task(about)}`;
  const wayOut = force ? `${forceWhen}, ${force}` : "start or remove any unit that is off";
  const advice = force
    ? { mend: `juju run ${leaderOf(model.app.name)} ${force}` }
    : { look: `juju status ${missing.slice(0, MOST_NAMED).join(" ")}` };
  return waiting(`${opening} ${wait} (${wayOut})`, { code: "unconfirmed", subject: name, isBrief: true, ...advice });
}

function inOrder(names: readonly string[]): string[] {
  const isUnit = (name: string) => name.includes("/");
  return [...names.filter((name) => !isUnit(name)), ...names.filter(isUnit).sort(compareUnits)];
}
