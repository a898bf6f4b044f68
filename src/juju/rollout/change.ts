/** A change that restarts daemons by other means than their settings, as a new snap does. */
import * as v from "valibot";
import { isServing, patientOf } from "../../machine/daemon.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { awaitHealth, type Failure, PATIENCE_AFTER_START_MS, PROBATION_MS } from "../../machine/probation.ts";
import { StoredRecord } from "../../machine/record.ts";
import type { Context, Step } from "../context.ts";
import type { Advice } from "../doctor/fault.ts";
import { scrub } from "../redactor.ts";
import { blocked, isSetback, Unmet } from "../status.ts";
import { deservesRetry, refusalSchema, refuse } from "./refusals.ts";
import type { Terms, Turn, Turns } from "./turns.ts";

export interface Change<C, Note> {
  /** Names its record, and the subject of its fault. */
  readonly name: string;
  /** What it moves to, for statuses. Undefined if there is nothing to do. */
  readonly target: string | undefined;
  /** The systemd units that it restarts. Those that are well before have to be so afterwards. */
  readonly daemons: readonly string[];
  /** Whether a daemon is well, if its probe cannot tell. */
  isReady?(): Promise<boolean>;
  /** What else the outcome depends on, as JSON. A change that has failed is tried again once this differs. */
  readonly on?: unknown;
  readonly turns: Turns<C>;
  /** It throws if the change may not begin at all. One that has failed here is halted whatever this would say. */
  permit?(): Promise<void>;
  readonly terms?: Terms;
  gate?(context: C): Promise<void>;
  /** In the unit's turn, before anything changes. For as long as it throws, the unit keeps the turn and no other begins. */
  prepare?(): Promise<void>;
  /** Once the daemons are well. It resolves to the reason if the change has failed all the same. */
  verify?(): Promise<string | undefined>;
  /** If it throws `blocked`, that is final. Any other failure of its own gets another try after some minutes. */
  apply(): Promise<void>;
  /** In place of `apply`, if a killed hook got so far that there is no longer a `target`. */
  resume?(): Promise<void>;
  readonly undo: { readonly schema: v.GenericSchema<unknown, Note>; note(): Note; restore(note: Note): Promise<void> };
  /** How to call the change off. */
  readonly advice?: Advice;
  /** Tries even what has failed before. */
  readonly insists?: boolean;
}

/** Call it in every hook, since it also finishes what a killed one began. It throws if the change waits or was undone. */
export async function rollOut<C extends Context, Note>(context: C, spec: Change<C, Note>): Promise<void> {
  const { host } = context;
  const { name, target, undo, isReady } = spec;
  const record = recordOf(context, spec);
  const stored = record.read() ?? {};
  const goal = target ?? stored.trial?.target;
  if (!goal) return record.remove();

  const turn = await context.need(spec.turns.myTurn as Step<Context, Turn>);
  const change = fingerprint(name, goal, spec.on).slice(0, 16);
  const refusal = stored.refusal?.change === change ? stored.refusal : undefined;
  const refused = (cause: string) =>
    blocked(cause, { code: "rolled-back", subject: name, isBrief: true, ...spec.advice });
  const halting = <E>(error: E) => {
    turn.halt(change);
    return error;
  };
  if (refusal && !stored.trial) {
    const hasRecovered = async () => !!stored.ailing && isServing(host, { unit: stored.ailing, isReady }, 0);
    if (!spec.insists && !deservesRetry(context, refusal) && !(await hasRecovered()))
      throw halting(refused(refusal.cause));
    record.write({ refusal: { ...refusal, until: 0 } });
  }

  if (stored.trial?.target !== goal) await spec.permit?.();

  const serving: string[] = [];
  if (target) for (const unit of spec.daemons) if (await isServing(host, { unit, isReady })) serving.push(unit);
  if (serving.length === 0 && !stored.trial) return spec.apply();
  // The turn in which a killed hook began may since have been passed on.
  if (serving.length > 0) {
    await turn
      .take(async () => spec.gate?.(context), change, spec.terms)
      .catch((error) => {
        throw refusal ? halting(error) : error;
      });
  }
  if (!stored.trial)
    await spec.prepare?.().catch((error) => {
      turn.keep();
      throw halting(error);
    });
  const daemons = stored.trial?.daemons ?? serving;
  const trial = { target: goal, daemons, note: stored.trial ? stored.trial.note : undo.note() };
  record.write({ trial, refusal });

  const patients = daemons.map((unit) => patientOf(host, { unit, isReady }));
  const awaitDaemons = () =>
    awaitHealth(host, patients, { patienceMs: PATIENCE_AFTER_START_MS, probationMs: PROBATION_MS });
  async function verify(): Promise<void> {
    const reason = await spec.verify?.();
    if (reason) throw blocked(`${reason} on ${goal}, which was reverted`);
  }
  const failure =
    (await setbackOf(target ? spec.apply() : spec.resume?.())) ?? (await awaitDaemons()) ?? (await setbackOf(verify()));
  if (!failure) {
    await turn.resume(change);
    return record.remove();
  }

  await undo.restore(trial.note);
  const ailing = (await awaitDaemons())?.unit;
  const cause = scrub(
    failure instanceof Error
      ? failure.message
      : `${failure.unit} failed on ${goal}, which was reverted${ailing ? " to no avail" : ""}: ${failure.reason}`,
  );
  record.write({
    refusal: refuse(context, change, cause, isDoubtful(failure, !!refusal)),
    ...(!refusal && { ailing }),
  });
  throw halting(refused(cause));
}

/**
 * `trial` is a change that has begun, with the daemons that were well before it and the way back. `ailing` is a daemon
 * that failed without the change too, so that may be blameless. It gets one more try once this daemon can judge it.
 */
function recordOf<C, Note>({ host, model }: Context, { name, undo }: Change<C, Note>) {
  const trial = v.object({ target: v.string(), daemons: v.array(v.string()), note: undo.schema });
  const schema = v.object({
    trial: v.optional(trial),
    refusal: v.optional(refusalSchema),
    ailing: v.optional(v.string()),
  });
  return new StoredRecord(host.files, `${model.stateDir}/changes/${name}.json`, 1, schema);
}

async function setbackOf(work: Promise<void> | undefined): Promise<Error | undefined> {
  try {
    await work;
    return undefined;
  } catch (error) {
    if (isSetback(error)) return error;
    throw error;
  }
}

/** Whether it may have been bad luck. A daemon that was only slow gets the benefit of that once. */
function isDoubtful(failure: Error | Failure, isSecondTry: boolean): boolean {
  if (failure instanceof Unmet) return failure.status.name !== "blocked";
  return failure instanceof Error || (!failure.isCrashing && !isSecondTry);
}
