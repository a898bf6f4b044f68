import * as v from "valibot";
import { SetupError } from "./command.ts";
import { ensureFile, type FileSpec, isCurrent } from "./files.ts";
import { fingerprint } from "./fingerprint.ts";
import type { Host } from "./host.ts";
import { poll } from "./poll.ts";
import { RECORDS, StoredRecord } from "./record.ts";
import { activeState, enableUnit, invocationOf, isUnitFile, lastWords, reloadUnits, systemctl } from "./systemd.ts";
import { noteFiles, RolledBack, restoreFiles, type Trial, trialOf } from "./trial.ts";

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
  /** Whether it does its job. Without this, running is enough. Unless `afresh`, an earlier answer will do. */
  isReady?(afresh?: boolean): Promise<boolean>;
  /** Asked before a daemon that is ready is touched. It puts the restart off by throwing. */
  beforeRestart?(): Promise<void>;
}

const PATIENCE_AFTER_START_MS = 90_000;
const PATIENCE_MS = 30_000;
/** Whatever a daemon depends on may falter, on every unit at once, and that must not pass for being down. */
const PATIENCE_BEFORE_RESTART_MS = 10_000;
/** A daemon that was only slow may have met a busy machine, so its settings get one more try. */
const SECOND_TRY_MS = 10 * 60_000;
/** A daemon found dead this often in one wait is crashing, and more waiting will not help. */
const MOST_TIMES_DOWN = 12;

const startedWith = (host: Host, unit: string) =>
  new StoredRecord(host.files, `${RECORDS}/daemons/${unit}.json`, 1, v.string());

const inputsOf = ({ files }: Host, daemon: Daemon) =>
  fingerprint(daemon.files, (daemon.reads ?? []).map(files.read, files), daemon.settings);

const outdatedFiles = (host: Host, { files }: Daemon) => files.filter((file) => !isCurrent(host.files, file));

/** Settings that failed are tried again once they change, or once somebody has restarted the daemon. */
const attemptOf = (host: Host, daemon: Daemon) => fingerprint(inputsOf(host, daemon), invocationOf(host, daemon.unit));

type Outcome = "ready" | "unready" | "crashing";

/**
 * Makes the daemon run, now and after a reboot, on exactly these inputs. It is restarted only if their fingerprint
 * differs from the one that it last started with. Resolves to whether it is ready, and throws if it keeps crashing, or
 * if it has had to go back to its last good settings.
 */
export async function ensureDaemon(host: Host, daemon: Daemon): Promise<boolean> {
  const { unit } = daemon;
  const isOutdated =
    startedWith(host, unit).read() !== inputsOf(host, daemon) || outdatedFiles(host, daemon).length > 0;
  if (isOutdated) {
    await prepareRestart(host, daemon);
    await restart(host, daemon);
  }
  const outcome = await (isOutdated ? awaitReady(host, daemon, PATIENCE_AFTER_START_MS) : keepRunning(host, daemon));
  if (outcome === "ready") {
    trialOf(host, unit).remove();
    return true;
  }

  const trial = trialOf(host, unit).read();
  if (outcome === "unready" && !trial?.wasServing) return false;
  const reason = (await lastWords(host, unit)) || `see journalctl -u ${unit}`;
  if (trial && !trial.refusal) await rollBack(host, daemon, trial, outcome, reason);
  if (outcome === "crashing") throw new SetupError(`${unit} keeps stopping: ${reason}`);
  return false;
}

/** Waits for leave to restart, and notes the way back. */
async function prepareRestart(host: Host, daemon: Daemon): Promise<void> {
  const { unit, undo } = daemon;
  const [inputs, earlier] = [startedWith(host, unit).read(), trialOf(host, unit).read()];
  const refusal = earlier?.refusal?.of === attemptOf(host, daemon) ? earlier.refusal : undefined;
  if (refusal && host.clock.now().getTime() < (refusal.until ?? Number.POSITIVE_INFINITY))
    throw rolledBack(unit, refusal.reason);
  const patienceMs = inputs && daemon.beforeRestart ? PATIENCE_BEFORE_RESTART_MS : 0;
  const wasServing =
    !!invocationOf(host, unit) && !!(await poll(host.clock, patienceMs, async () => daemon.isReady?.(true) ?? true));
  if (wasServing) await daemon.beforeRestart?.();

  const [files, noted] = [noteFiles(host, outdatedFiles(host, daemon)), undo?.note()];
  const canGoBack = undo ? noted !== undefined : inputs !== undefined && Object.keys(files).length > 0;
  if (!earlier && !canGoBack) return;
  // Settings that never came up are no way back.
  const before = earlier ?? { noted, inputs, files: {} };
  const trial = { ...before, files: { ...files, ...before.files }, refusal: undefined, isSecondTry: !!refusal };
  trialOf(host, unit).write({ ...trial, wasServing: wasServing || !!earlier?.wasServing });
}

async function restart(host: Host, daemon: Daemon): Promise<void> {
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
  await systemctl(host, "restart", unit);
  record.write(inputsOf(host, daemon));
}

/** Throws if the daemon comes up on its old settings. If it does not, the new ones were not at fault, and are put back. */
async function rollBack(host: Host, daemon: Daemon, trial: Trial, outcome: Outcome, reason: string): Promise<void> {
  const { unit } = daemon;
  startedWith(host, unit).remove();
  restoreFiles(host, trial.files);
  if (trial.noted !== undefined) await daemon.undo?.restore(trial.noted);
  await reloadUnits(host);
  await systemctl(host, "restart", unit);
  if ((await awaitReady(host, daemon, PATIENCE_AFTER_START_MS)) === "ready") {
    const until = outcome === "unready" && !trial.isSecondTry ? host.clock.now().getTime() + SECOND_TRY_MS : undefined;
    trialOf(host, unit).write({ ...trial, refusal: { of: attemptOf(host, daemon), reason, until } });
    if (trial.inputs) startedWith(host, unit).write(trial.inputs);
    throw rolledBack(unit, reason);
  }
  trialOf(host, unit).write({ ...trial, wasServing: false });
  await restart(host, daemon);
}

const rolledBack = (unit: string, reason: string) =>
  new RolledBack(`${unit} failed on the new settings, and is back on the old: ${reason}`);

async function keepRunning(host: Host, daemon: Daemon): Promise<Outcome> {
  if (await daemon.isReady?.()) return "ready";
  const state = await activeState(host, daemon.unit);
  if (state === "active" && !daemon.isReady) return "ready";
  const isStopped = state === "inactive" || state === "failed";
  if (isStopped) await systemctl(host, "start", daemon.unit);
  return awaitReady(host, daemon, isStopped ? PATIENCE_AFTER_START_MS : PATIENCE_MS);
}

async function awaitReady(host: Host, { unit, isReady }: Daemon, patienceMs: number): Promise<Outcome> {
  let timesDown = 0;
  const outcome = await poll<Outcome>(host.clock, patienceMs, async () => {
    if ((await activeState(host, unit)) === "active") return ((await isReady?.()) ?? true) && "ready";
    return ++timesDown >= MOST_TIMES_DOWN && "crashing";
  });
  return outcome ?? "unready";
}

/** Stops a daemon for good, if it is there at all. */
export async function retireDaemon(host: Host, unit: string): Promise<void> {
  startedWith(host, unit).remove();
  trialOf(host, unit).remove();
  // Both fail for a unit that does not exist, which is the state wanted.
  await host.run("systemctl", ["disable", unit]);
  await host.run("systemctl", ["stop", unit]);
}
