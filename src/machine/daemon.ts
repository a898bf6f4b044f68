import * as v from "valibot";
import { SetupError } from "./command.ts";
import { ensureFile, type FileSpec, isCurrent } from "./files.ts";
import { fingerprint } from "./fingerprint.ts";
import type { Host } from "./host.ts";
import { poll } from "./poll.ts";
import {
  awaitHealth,
  BRIEF_PROBATION_MS,
  type Failure,
  failureOf,
  PATIENCE_AFTER_START_MS,
  type Patient,
  PROBATION_MS,
} from "./probation.ts";
import { type Probe, passes, probeFile, probeOf } from "./probe.ts";
import { RECORDS, StoredRecord } from "./record.ts";
import { enableUnit, invocationOf, isUnitFile, reloadUnits, stateOf, systemctl } from "./systemd.ts";
import { Invalid, noteFiles, RolledBack, restoreFiles, SECOND_TRY_MS, type Trial, trialOf } from "./trial.ts";
import { ensureWatchdog, retireWatchdog } from "./watchdog.ts";

export { RolledBack };

/** A systemd service, with everything that it reads as it starts. */
export interface Daemon {
  readonly unit: string;
  /** Written for it. */
  readonly files: readonly FileSpec[];
  /** Files that it reads but something else writes. */
  readonly reads?: readonly string[];
  /** Any other input, as JSON. */
  readonly settings?: unknown;
  /** Puts `settings` in place. Runs before each restart. */
  configure?(): Promise<void>;
  /** Lets a rollback undo `configure`. Nothing to note means that the daemon has never been configured. */
  readonly undo?: { note(): string | undefined; restore(noted: string): Promise<void> };
  /** Where it answers on these settings. With one, a watchdog restarts it if it hangs. */
  readonly probe?: Probe;
  /** Whether it does its job, if `probe` cannot tell. With neither, running is enough. */
  isReady?(): Promise<boolean>;
  /** Whether it has clients to lose by a restart. By default, whether it is ready. */
  isServing?(): Promise<boolean>;
  /** Asked before a daemon that is serving is touched. It puts the restart off by throwing. */
  beforeRestart?(): Promise<void>;
  /** Asked next, before any file is written. It resolves to the reason if the daemon would not start on them. */
  validate?(): Promise<string | undefined>;
  /** In place of `systemctl restart`, for one that can reload. It throws a `SetupError` to refuse the settings. */
  restart?(): Promise<void>;
  /** How long it has to stay well on new settings: 10 seconds by default. */
  readonly probationMs?: number;
}

/** The daemon exits again and again, and there were no earlier settings that it did not. */
export class KeepsStopping extends SetupError {
  constructor(
    unit: string,
    readonly reason: string,
  ) {
    super(`${unit} keeps stopping: ${reason}`);
  }
}

const PATIENCE_MS = 30_000;
/** Whatever a daemon depends on may falter, on every unit at once, and that must not pass for being down. */
const PATIENCE_BEFORE_RESTART_MS = 10_000;

const recordOf = (host: Host, name: string) =>
  new StoredRecord(host.files, `${RECORDS}/daemons/${name}.json`, 1, v.string());
const startedWith = recordOf;
/** The run that has lasted its probation. */
const provenRun = (host: Host, unit: string) => recordOf(host, `${unit}.proven`);

const inputsOf = ({ files }: Host, daemon: Daemon) =>
  fingerprint(daemon.files, (daemon.reads ?? []).map(files.read, files), daemon.settings);

const outdatedFiles = (host: Host, { files }: Daemon) => files.filter((file) => !isCurrent(host.files, file));

const isOutdated = (host: Host, daemon: Daemon) =>
  startedWith(host, daemon.unit).read() !== inputsOf(host, daemon) || outdatedFiles(host, daemon).length > 0;

/** Settings that failed are tried again once they change, or once somebody has restarted the daemon. */
const attemptOf = (host: Host, daemon: Daemon) => fingerprint(inputsOf(host, daemon), invocationOf(host, daemon.unit));

/** Whether a charm has ever started it. A package's own unit file is there from the moment it is installed. */
export const isSetUp = (host: Host, unit: string): boolean =>
  startedWith(host, unit).read() !== undefined || !!probeOf(host, unit);

/** Whether it has come up on exactly these inputs, so that all there is left to ask is whether it is still well. */
export const isSettled = (host: Host, daemon: Daemon): boolean =>
  !isOutdated(host, daemon) && !trialOf(host, daemon.unit).read();

/** Whether its present run has lasted its probation. It costs no process. */
export const isProven = (host: Host, unit: string): boolean =>
  !!invocationOf(host, unit) && provenRun(host, unit).read() === invocationOf(host, unit);

/** The daemon as it runs now, whichever settings that is on. */
export function patientOf(host: Host, daemon: Pick<Daemon, "unit" | "probe" | "isReady">): Patient {
  const isReady = async () => {
    const probe = probeOf(host, daemon.unit) ?? daemon.probe;
    return daemon.isReady?.() ?? (probe ? passes(host, probe) : true);
  };
  return { unit: daemon.unit, isReady };
}

/** One slow answer does not pass for being down, unless `patienceMs` is 0. */
export async function isServing(
  host: Host,
  daemon: Pick<Daemon, "unit" | "probe" | "isReady" | "isServing">,
  patienceMs = PATIENCE_BEFORE_RESTART_MS,
): Promise<boolean> {
  if (!invocationOf(host, daemon.unit)) return false;
  return !!(await poll(host.clock, patienceMs, daemon.isServing ?? patientOf(host, daemon).isReady));
}

/**
 * Makes the daemon run, now and after a reboot, on exactly these inputs. It is restarted only if their fingerprint
 * differs from the one that it last started with. Resolves to whether it is ready, and throws if it keeps crashing, or
 * if it has had to go back to its last good settings.
 */
export async function ensureDaemon(host: Host, daemon: Daemon): Promise<boolean> {
  const { unit } = daemon;
  const failure = await (isOutdated(host, daemon) ? change(host, daemon) : keepRunning(host, daemon));
  if (!failure) {
    trialOf(host, unit).remove();
    return true;
  }
  const trial = trialOf(host, unit).read();
  if (trial && !trial.refusal && (failure.isCrashing || trial.wasServing)) await rollBack(host, daemon, trial, failure);
  if (failure.isCrashing) throw new KeepsStopping(unit, failure.reason);
  return false;
}

async function change(host: Host, daemon: Daemon): Promise<Failure | undefined> {
  const hasWayBack = await prepareRestart(host, daemon);
  const untried = daemon.probe || daemon.isReady ? 0 : BRIEF_PROBATION_MS;
  const probationMs = probationOf(daemon, hasWayBack, untried);
  return (await apply(host, daemon)) ?? awaitDaemon(host, daemon, PATIENCE_AFTER_START_MS, probationMs);
}

const probationOf = ({ probationMs = PROBATION_MS }: Daemon, isOnTrial: boolean, otherwiseMs: number) =>
  isOnTrial ? probationMs : Math.min(probationMs, otherwiseMs);

/** Waits for leave to restart, and notes the way back. Resolves to whether there is one. */
async function prepareRestart(host: Host, daemon: Daemon): Promise<boolean> {
  const { unit, undo } = daemon;
  const [inputs, earlier] = [startedWith(host, unit).read(), trialOf(host, unit).read()];
  const refusal = earlier?.refusal?.of === attemptOf(host, daemon) ? earlier.refusal : undefined;
  if (refusal && host.clock.now().getTime() < (refusal.until ?? Number.POSITIVE_INFINITY))
    throw new RolledBack(unit, refusal.reason, refusal.until !== undefined);

  const wasServing = await isServing(host, daemon, inputs && daemon.beforeRestart ? undefined : 0);
  if (wasServing) await daemon.beforeRestart?.();
  const objection = await daemon.validate?.();
  if (objection) throw new Invalid(unit, objection);
  const [outdated, noted] = [outdatedFiles(host, daemon), undo?.note()];
  const canGoBack = undo ? noted !== undefined : inputs !== undefined && outdated.length > 0;
  if (!earlier && !canGoBack) return false;
  // Settings that never came up are no way back.
  const before = earlier ?? { noted, inputs, files: {} };
  const files = { ...noteFiles(host, [...outdated, ...probeFiles(daemon)]), ...before.files };
  const trial = { ...before, files, refusal: undefined, isSecondTry: !!refusal };
  trialOf(host, unit).write({ ...trial, wasServing: wasServing || !!earlier?.wasServing });
  return true;
}

const probeFiles = ({ unit, probe }: Daemon) => (probe ? [probeFile(unit, probe)] : []);

async function watch(host: Host, daemon: Daemon): Promise<void> {
  for (const file of probeFiles(daemon)) ensureFile(host.files, file);
  await (daemon.probe ? ensureWatchdog(host, daemon.unit) : retireWatchdog(host, daemon.unit));
}

async function apply(host: Host, daemon: Daemon): Promise<Failure | undefined> {
  const { unit } = daemon;
  const record = startedWith(host, unit);
  const outdated = outdatedFiles(host, daemon);
  const mustReload = record.read() === undefined || outdated.some(isUnitFile);

  // Dropped first, so that a hook killed from here on is finished by the next, even if the inputs change back.
  record.remove();
  for (const file of outdated) ensureFile(host.files, file);
  await daemon.configure?.();
  await enableUnit(host, unit);
  if (mustReload) await reloadUnits(host);
  await watch(host, daemon);
  const failure = await restart(host, daemon);
  // One that refuses a reload runs on, on something else.
  if (!failure || !daemon.restart) record.write(inputsOf(host, daemon));
  return failure;
}

/** systemd waits for some types of service to start, and then the command fails with them. */
async function restart(host: Host, daemon: Daemon): Promise<Failure | undefined> {
  const { unit } = daemon;
  try {
    await (daemon.restart?.() ?? systemctl(host, "restart", unit));
    return undefined;
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return daemon.restart ? { unit, isCrashing: true, reason: error.message } : failureOf(host, unit, true);
  }
}

/** Throws if the daemon comes up on its old settings. If it does not, the new ones were not at fault, and are put back. */
async function rollBack(host: Host, daemon: Daemon, trial: Trial, { isCrashing, reason }: Failure): Promise<void> {
  const { unit } = daemon;
  startedWith(host, unit).remove();
  restoreFiles(host, trial.files);
  if (trial.noted !== undefined) await daemon.undo?.restore(trial.noted);
  await reloadUnits(host);
  // A unit that has hit its start limit would refuse even good settings.
  await host.run("systemctl", ["reset-failed", unit]);
  // One that answers for a moment whatever its settings must not pass for cured.
  const { probationMs = PROBATION_MS } = daemon;
  if (!((await restart(host, daemon)) ?? (await awaitDaemon(host, daemon, PATIENCE_AFTER_START_MS, probationMs)))) {
    const until = !isCrashing && !trial.isSecondTry ? host.clock.now().getTime() + SECOND_TRY_MS : undefined;
    trialOf(host, unit).write({ ...trial, refusal: { of: attemptOf(host, daemon), reason, until } });
    if (trial.inputs) startedWith(host, unit).write(trial.inputs);
    throw new RolledBack(unit, reason, until !== undefined);
  }
  trialOf(host, unit).write({ ...trial, wasServing: false });
  await apply(host, daemon);
}

async function keepRunning(host: Host, daemon: Daemon): Promise<Failure | undefined> {
  const { unit } = daemon;
  await watch(host, daemon);
  if (isProven(host, unit) && (await patientOf(host, daemon).isReady())) return undefined;

  const { state, restarts } = await stateOf(host, unit);
  const isStopped = state === "inactive" || state === "failed";
  const failure = isStopped && (await restart(host, daemon));
  // One that systemd has had to restart may be between two crashes, and a killed hook may have cut a probation short.
  const isOnTrial = !isProven(host, unit) && (restarts > 0 || !!trialOf(host, unit).read());
  const patienceMs = isStopped ? PATIENCE_AFTER_START_MS : PATIENCE_MS;
  const untried = isProven(host, unit) ? 0 : BRIEF_PROBATION_MS;
  return failure || awaitDaemon(host, daemon, patienceMs, probationOf(daemon, isOnTrial, untried));
}

async function awaitDaemon(host: Host, daemon: Daemon, patienceMs: number, probationMs: number) {
  const failure = await awaitHealth(host, [patientOf(host, daemon)], { patienceMs, probationMs });
  const run = invocationOf(host, daemon.unit);
  if (!failure && run) provenRun(host, daemon.unit).write(run);
  return failure;
}

/** Stops a daemon for good, if it is there at all. */
export async function retireDaemon(host: Host, unit: string): Promise<void> {
  for (const record of [startedWith, provenRun, trialOf]) record(host, unit).remove();
  await retireWatchdog(host, unit);
  // Both fail for a unit that does not exist, which is the state wanted.
  await host.run("systemctl", ["disable", unit]);
  await host.run("systemctl", ["stop", unit]);
}
