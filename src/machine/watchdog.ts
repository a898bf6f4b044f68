/**
 * Restarts a daemon that hangs, with no hook and no controller. Any answer at all counts as life, even a refusal or an
 * error, and the page that it asks for takes no work. So a daemon is never restarted for the sake of what it depends on.
 */
import { runTo } from "./command.ts";
import { EXECUTABLE, ensureAbsent, ensureFile, PUBLIC } from "./files.ts";
import type { Host } from "./host.ts";
import { PROBE_FIELDS, PROBES, probePath } from "./probe.ts";
import { invocationOf, unitPath } from "./systemd.ts";

export const WATCHDOG_PREFIX = "charm-watchdog@";
const PATH = "/usr/local/sbin/charm-watchdog";
const HUNG_SECONDS = 40;
const CURL_TIMED_OUT = 28;
const CURL_REFUSED = 7;

const SCRIPT = `#!/bin/sh
# Written by a charm. Restarts the unit $1 once it has taken connections and answered none for ${HUNG_SECONDS} seconds.
unit=$1
is_frozen() {
  grep --quiet --no-messages '^State:.[Tt]' "/proc/$(systemctl show --property=MainPID --value "$unit")/status"
}
tell() {
  [ "$told" = "$1" ] || [ -z "$onSilence" ] || "$onSilence" "$1" "$unit"
  told=$1
}
trap 'tell answering; exit' TERM
while { for field in version ${PROBE_FIELDS.join(" ")}; do read -r "$field"; done; } <"${PROBES}/$unit"; do
  if [ -n "$onSilence$since" ]; then sleep 3; else sleep 10; fi
  current=$(readlink "/run/systemd/units/invocation:$unit")
  [ "$current" = "$run" ] || run=$current has_answered= since=
  [ -n "$run" ] || continue
  address=\${url#*://}
  curl --disable --silent --globoff --insecure --noproxy '*' --max-time 5 --output /dev/null \\
    \${cert:+--cert "$cert" --key "$key"} "\${url%%://*}://\${address%%/*}\${pulse:-/version}"
  case $? in
  ${CURL_TIMED_OUT}) ;;
  ${CURL_REFUSED}) since=; continue ;;
  *) has_answered=yes since=; tell answering; continue ;;
  esac
  # One that is still starting may be waiting for something else.
  [ -n "$has_answered" ] || is_frozen || continue
  tell silent
  read -r now _ </proc/uptime
  now=\${now%.*}
  since=\${since:-$now}
  [ $((now - since)) -ge ${HUNG_SECONDS} ] && systemctl is-active --quiet "$unit" || continue
  echo "$unit has not answered for $((now - since)) seconds, so it is being restarted"
  systemctl kill --signal=KILL "$unit"
  sleep 1
  systemctl start --no-block "$unit"
done
`;

const TEMPLATE = `[Unit]
Description=Watchdog of %i

[Service]
ExecStart=${PATH} %i
Restart=on-failure
RestartSec=10

[Install]
WantedBy=multi-user.target
`;

const watchdogOf = (unit: string) => `${WATCHDOG_PREFIX}${unit}.service`;

/** For a unit that has a probe on disk. It costs no process while the watchdog runs. */
export async function ensureWatchdog(host: Host, unit: string): Promise<void> {
  ensureFile(host.files, { path: PATH, content: SCRIPT, mode: EXECUTABLE });
  ensureFile(host.files, { path: unitPath(watchdogOf("")), content: TEMPLATE, mode: PUBLIC });
  if (invocationOf(host, watchdogOf(unit))) return;
  await runTo(`watch ${unit}`, host, ["systemctl", "enable", "--now", "--no-reload", watchdogOf(unit)]);
}

export async function retireWatchdog(host: Host, unit: string): Promise<void> {
  if (!host.files.stat(probePath(unit))) return;
  await host.run("systemctl", ["disable", "--now", "--no-reload", watchdogOf(unit)]);
  ensureAbsent(host.files, probePath(unit));
}
