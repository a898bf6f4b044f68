/** Snapshots on a systemd timer, which goes on while Juju's controller is down. */

import * as v from "valibot";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { blocked, type Unmet } from "../../../juju/index.ts";
import { retireDaemon } from "../../../machine/daemon.ts";
import { EXECUTABLE, ensureAbsent, ensureFile, type FileSpec, isCurrent, PRIVATE } from "../../../machine/files.ts";
import { oneLine } from "../../../machine/messages.ts";
import { StoredRecord } from "../../../machine/record.ts";
import { enableUnit, invocationOf, reloadUnits, systemctl, unitFile, unitPath } from "../../../machine/systemd.ts";
import { type Config, readConfig } from "../daemon/config.ts";
import { findData } from "../daemon/data.ts";
import { staggered, timeOfDay } from "../daemon/refreshes.ts";
import { ETCDCTL, flagsToReach, restorerOn } from "../daemon/snap.ts";
import type { Etcd } from "../declarations.ts";
import { DAY, HOUR, MINUTE } from "../options.ts";
import { COMMON, UNIT } from "../paths.ts";
import { BACKUP_SCRIPT } from "./script.ts";

export const BACKUP_SERVICE = "etcd-backup.service";
const TIMER = "etcd-backup.timer";
const SCRIPT = "/usr/local/sbin/etcd-backup";
const WORKSPACE = `${COMMON}/backup-workspace`;
const GRACE_SECONDS = 15 * MINUTE;

const stateOf = ({ model }: Etcd) => `${model.stateDir}/backups`;
/** The charm writes the first, so its age is always the time that the timer has had. */
const outcomeOf = (context: Etcd) => `${stateOf(context)}/outcome.v1`;

export async function scheduleBackups(context: Etcd): Promise<void> {
  const { host, options } = context;
  const interval = options.backup_interval;
  if (!interval) return cancelBackups(context);
  const config = readConfig(host);
  const dataDir = config && findData(host, config);
  if (!config || !dataDir) return;

  const files = filesFor(context, config, dataDir, interval);
  if (!host.files.stat(outcomeOf(context)) || !files.every((file) => isCurrent(host.files, file))) {
    // Dropped first, so that a hook killed from here on is finished by the next.
    ensureAbsent(host.files, outcomeOf(context));
    for (const file of files) ensureFile(host.files, file);
    await enableUnit(host, TIMER);
    await reloadUnits(host);
    await systemctl(host, "start", TIMER);
    host.files.write(outcomeOf(context), "scheduled\n", PRIVATE);
  }
}

/** Stopped while the last scheduled snapshot has failed, or the next is overdue. */
export function haveBackups(context: Etcd): void {
  const fault = findFault(context);
  if (fault) throw fault;
}

function findFault(context: Etcd): Unmet | undefined {
  const { host, model, options } = context;
  const info = host.files.stat(outcomeOf(context));
  if (!info || !options.backup_interval) return undefined;
  const start = `systemctl start ${TIMER} ${BACKUP_SERVICE}`;
  const mend = `juju exec --unit ${model.unit.name} -- ${start} && ${reconcile(model.unit.name)}`;
  const details = { subject: "snapshots", mend, isBrief: true };
  const reason = /^failed (.*)/.exec(host.files.read(outcomeOf(context)) ?? "")?.[1];
  if (reason) {
    const cause = `The scheduled snapshot failed: ${oneLine(reason)}. See journalctl -u ${BACKUP_SERVICE}`;
    return blocked(cause, { ...details, code: "backup-failed" });
  }

  const isLate = host.clock.now().getTime() - info.modifiedMs > (options.backup_interval + GRACE_SECONDS) * 1000;
  if (!isLate || invocationOf(host, BACKUP_SERVICE)) return undefined;
  return blocked(`The scheduled snapshot is overdue: on this unit, run ${start}`, {
    ...details,
    code: "backup-overdue",
  });
}

/** When the `snapshot` action last wrote an archive. */
export const lastManualSnapshot = (context: Etcd) =>
  new StoredRecord(context.host.files, `${stateOf(context)}/manual.json`, 1, v.string());

/** Tells clients how this unit's snapshots stand, for their `doctor`. */
export async function publishBackups(context: Etcd): Promise<void> {
  const { host, options, relations } = context;
  const problem = findFault(context)?.message ?? null;
  const ledger = host.files.read(`${stateOf(context)}/archives.v1`)?.split("\n") ?? [];
  // The script records an archive before it puts it in place, which may have been what failed.
  const archive = ledger.findLast((path) => path && (!problem || host.files.stat(path)));
  const [, day, time] = /(\d{4}-\d\d-\d\d)-(\d\d\.\d\d\.\d\d)\.tar\.gz$/.exec(archive ?? "") ?? [];
  const times = [time && `${day}T${time.replaceAll(".", ":")}.000Z`, lastManualSnapshot(context).read()];
  const last = times.filter(Boolean).sort().at(-1) ?? null;
  await relations.db.publishBackups({ last, problem, isScheduled: !!options.backup_interval });
}

/** The archives stay. */
export async function cancelBackups(context: Etcd): Promise<void> {
  const { host } = context;
  if (!host.files.stat(SCRIPT)) return;
  for (const unit of [TIMER, BACKUP_SERVICE]) {
    await retireDaemon(host, unit);
    ensureAbsent(host.files, unitPath(unit));
  }
  for (const path of [outcomeOf(context), WORKSPACE, SCRIPT]) ensureAbsent(host.files, path);
}

function filesFor(context: Etcd, config: Config, dataDir: string, interval: number): FileSpec[] {
  const { host, model, options } = context;
  const where = [stateOf(context), options.backup_directory, `${options.backup_keep}`];
  const what = [config.name, `${dataDir}/member/snap/db`, WORKSPACE];
  return [
    { path: SCRIPT, content: BACKUP_SCRIPT, mode: EXECUTABLE },
    unitFile(BACKUP_SERVICE, {
      Unit: { Description: "Snapshot of etcd", After: `${UNIT} remote-fs.target` },
      Service: {
        Type: "oneshot",
        ExecStart: [SCRIPT, ...where, ...what, restorerOn(host), ETCDCTL, ...flagsToReach(config)],
        TimeoutStartSec: HOUR,
        Restart: "on-failure",
        RestartSec: 5 * MINUTE,
        Nice: 10,
      },
    }),
    unitFile(TIMER, {
      Unit: { Description: "Scheduled snapshots of etcd" },
      Timer: {
        OnCalendar: `${calendarOf(interval, staggered(model.unit.name, interval))} UTC`,
        AccuracySec: 1,
        // Makes up for a snapshot that was missed, and the delay parts members that boot together.
        Persistent: "true",
        RandomizedDelaySec: Math.min(interval / 10, MINUTE),
      },
      Install: { WantedBy: "timers.target" },
    }),
  ];
}

/** Every `interval` seconds, from `offset` seconds past midnight. */
function calendarOf(interval: number, offset: number): string {
  const [hours, minutes, seconds] = timeOfDay(offset).split(":");
  if (interval < HOUR) return `*:${minutes}/${interval / MINUTE}:${seconds}`;
  return `${hours}${interval < DAY ? `/${interval / HOUR}` : ""}:${minutes}:${seconds}`;
}
