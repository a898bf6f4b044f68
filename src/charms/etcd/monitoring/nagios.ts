import { EXECUTABLE, ensureAbsent, ensureFile, type FileSpec, PUBLIC } from "../../../machine/files.ts";
import { type Config, readConfig } from "../daemon/config.ts";
import { ETCDCTL, flagsToReach } from "../daemon/snap.ts";
import type { Etcd } from "../declarations.ts";
import { UNIT } from "../paths.ts";

const PLUGINS = "/usr/local/lib/nagios/plugins";
const SERVICE_PLUGIN = `${PLUGINS}/check_etcd-service`;
const ALARMS_PLUGIN = `${PLUGINS}/check_etcd-alarms`;
const CRON_JOB = "/etc/cron.d/check_etcd-alarms";
const ALARMS = "/var/lib/nagios/etcd-alarm-list.txt";

const CHECKS = [
  { name: "snap.etcd.etcd", description: "etcd is running", command: [SERVICE_PLUGIN, UNIT] },
  { name: "etcd-alarms", description: "etcd has no alarms", command: [ALARMS_PLUGIN, ALARMS] },
];

const SERVICE_SCRIPT = `#!/bin/sh
state=$(systemctl is-active "$1") && { echo "OK: $1 is active"; exit 0; }
echo "CRITICAL: $1 is $state"
exit 2
`;

export const ALARMS_SCRIPT = `#!/bin/sh
[ -n "$(find "$1" -mmin -5 2>/dev/null)" ] || { echo "UNKNOWN: $1 is missing or out of date"; exit 3; }
grep -q '[^[:space:]]' "$1" || { echo "OK: no alarms"; exit 0; }
echo "CRITICAL: $(tr '\\n' ' ' <"$1")"
exit 2
`;

/** The nagios user may not read the client's key, so root asks etcd each minute and leaves the answer in a file. */
function filesFor(config: Config): FileSpec[] {
  const ask = `${ETCDCTL} ${flagsToReach(config).join(" ")} alarm list`;
  // Through a pipe, since a confined snap may not write to a file that it inherits.
  const job = `* * * * * root ${ask} 2>&1 | cat >${ALARMS}.new && mv ${ALARMS}.new ${ALARMS}\n`;
  return [
    { path: SERVICE_PLUGIN, content: SERVICE_SCRIPT, mode: EXECUTABLE },
    { path: ALARMS_PLUGIN, content: ALARMS_SCRIPT, mode: EXECUTABLE },
    { path: CRON_JOB, content: job, mode: PUBLIC },
  ];
}

export async function offerChecks(context: Etcd): Promise<void> {
  const { host, relations, options } = context;
  const nrpe = relations["nrpe-external-master"];
  if (!(await nrpe.isRelated())) return withdrawChecks(context);
  const config = readConfig(host);
  if (!config) return;
  for (const file of filesFor(config)) ensureFile(host.files, file);
  await nrpe.publish(CHECKS, { context: options.nagios_context, groups: options.nagios_servicegroups });
}

export async function withdrawChecks({ host, relations }: Etcd): Promise<void> {
  if (!host.files.stat(CRON_JOB)) return;
  await relations["nrpe-external-master"].withdraw(CHECKS);
  const pythons = "/usr/lib/nagios/plugins/check_etcd-alarms.py";
  for (const path of [SERVICE_PLUGIN, ALARMS_PLUGIN, ALARMS, pythons, CRON_JOB]) ensureAbsent(host.files, path);
}
