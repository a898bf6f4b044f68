/**
 * The three kinds of work that a hook can be spared: asking, putting right, and serving related units. A step says what
 * the work depends on, and is written as if it were done every time.
 */
import { invocationOf } from "../../machine/systemd.ts";
import type { Context } from "../context.ts";
import type { Agenda } from "./agenda.ts";

/** What a piece of work depends on. Every `update-status` and action does it anyway, as does a unit that is not active. */
export interface Dependencies {
  /** A name for the work, and its inputs, as JSON. */
  readonly on: readonly unknown[];
  /** A systemd unit whose restart may change the outcome. */
  readonly daemon?: string;
}

/** Hooks come in bursts, and one look at a unit's health does for a burst. */
const VITAL_MS = 10_000;

/**
 * Asks a costly question. The answer has to be JSON, and `false` is asked for again. If only its age calls for a vital
 * one again, `ask` is given the earlier answer.
 */
export function observe<T>(
  { host, model }: Pick<Context, "host" | "model">,
  { on, daemon, isVital }: Dependencies & { /** It can go bad with no event. */ readonly isVital?: boolean },
  ask: (earlier?: T) => Promise<T>,
): Promise<T> {
  const run = daemon && invocationOf(host, daemon);
  if (daemon && !run) return ask();
  const age = isVital ? { now: host.clock.now().getTime(), mostMs: VITAL_MS } : undefined;
  return model.memory.observations.recall([daemon, run, on], ask, age);
}

/** Makes something as it should be, where even finding that it is costs a request. `act` gives `false` if it fell short. */
export function converge<T>(context: Context, dependencies: Dependencies, act: () => Promise<T>): Promise<T> {
  if (context.model.isReadOnly) throw new Error(`A read-only action cannot converge ${dependencies.on[0]}`);
  return observe(context, dependencies, act);
}

/** Which related units may need work. Some may have departed, and `units` is undefined when it is all of them. */
export type Due = Pick<Agenda, "units" | "includes">;

export const EVERYONE: Due = { units: undefined, includes: () => true };

/** Leader only. `serve` deals with the units on these endpoints that are due, and names those that it has to see again. */
export async function serveUnits(
  { model }: Context,
  endpoints: readonly string[],
  serve: (due: Due) => Promise<Iterable<string>>,
): Promise<void> {
  const agenda = await model.agenda(endpoints);
  agenda.close(await serve(agenda));
}

/** For each relation. With 1,000 units, that takes as many hooks as a round of the leader's checks. */
export const READ_AHEAD = 20;

/**
 * For a follower, which would otherwise have to read every unit in the hook in which it comes to lead. It reads each as
 * that changes, and in `update-status` some of those that it has forgotten.
 */
export async function prepareToServe({ model, event }: Context, endpoints: readonly string[]): Promise<void> {
  for (const relation of (await Promise.all(endpoints.map(model.relations))).flat()) {
    const changed = event.name.endsWith("-changed") && event.relation?.id === relation.id && event.relation.unit;
    if (changed) await relation.readAhead([changed], 1);
    else if (event.name === "update-status") await relation.readAhead(await relation.unitNames(), READ_AHEAD);
  }
}
