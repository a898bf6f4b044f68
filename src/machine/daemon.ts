import * as v from "valibot";
import { SetupError } from "./command.ts";
import { ensureFile, type FileSpec, isCurrent } from "./files.ts";
import { fingerprint } from "./fingerprint.ts";
import type { Host } from "./host.ts";
import { poll } from "./poll.ts";
import { RECORDS, StoredRecord } from "./record.ts";
import { activeState, enableUnit, isUnitFile, lastWords, reloadUnits, systemctl } from "./systemd.ts";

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
  /** Whether it does its job. Without this, running is enough. */
  isReady?(): Promise<boolean>;
}

const PATIENCE_AFTER_START_MS = 90_000;
const PATIENCE_MS = 30_000;
/** A daemon found dead this often in one wait is crashing, and more waiting will not help. */
const MOST_TIMES_DOWN = 12;

const startedWith = (host: Host, unit: string) =>
  new StoredRecord(host.files, `${RECORDS}/daemons/${unit}.json`, 1, v.string());

/**
 * Makes the daemon run, now and after a reboot, on exactly these inputs. It is restarted only if their fingerprint
 * differs from the one that it last started with. Resolves to whether it is ready, and throws if it keeps crashing.
 */
export async function ensureDaemon(host: Host, daemon: Daemon): Promise<boolean> {
  const { unit, files, reads = [], settings } = daemon;
  const record = startedWith(host, unit);
  const inputs = () => fingerprint(files, reads.map(host.files.read, host.files), settings);
  const lastInputs = record.read();
  const outdated = files.filter((file) => !isCurrent(host.files, file));

  if (lastInputs !== inputs() || outdated.length > 0) {
    // Dropped first, so that a hook killed from here on is finished by the next, even if the inputs change back.
    record.remove();
    for (const file of outdated) ensureFile(host.files, file);
    await daemon.configure?.();
    await enableUnit(host, unit);
    if (lastInputs === undefined || outdated.some(isUnitFile)) await reloadUnits(host);
    await systemctl(host, "restart", unit);
    record.write(inputs());
    return awaitReady(host, daemon, PATIENCE_AFTER_START_MS);
  }
  if (await daemon.isReady?.()) return true;

  const state = await activeState(host, unit);
  if (state === "active" && !daemon.isReady) return true;
  const isStopped = state === "inactive" || state === "failed";
  if (isStopped) await systemctl(host, "start", unit);
  return awaitReady(host, daemon, isStopped ? PATIENCE_AFTER_START_MS : PATIENCE_MS);
}

async function awaitReady(host: Host, { unit, isReady }: Daemon, patienceMs: number): Promise<boolean> {
  let timesDown = 0;
  const ready = await poll(host.clock, patienceMs, async () => {
    if ((await activeState(host, unit)) === "active") return isReady?.() ?? true;
    if (++timesDown < MOST_TIMES_DOWN) return false;
    throw new SetupError(`${unit} keeps stopping: ${(await lastWords(host, unit)) || `see journalctl -u ${unit}`}`);
  });
  return ready ?? false;
}

/** Stops a daemon for good, if it is there at all. */
export async function retireDaemon(host: Host, unit: string): Promise<void> {
  startedWith(host, unit).remove();
  // Both fail for a unit that does not exist, which is the state wanted.
  await host.run("systemctl", ["disable", unit]);
  await host.run("systemctl", ["stop", unit]);
}
