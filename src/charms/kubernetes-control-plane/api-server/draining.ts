/**
 * The API server listens before it is ready, and drops connections that arrive as it stops. Balancers try another server
 * only if they are refused, so the firewall refuses new connections at both times. systemd sees to it, which covers
 * reboots, crashes and snapd's refreshes as well as the charm's restarts. The watchdog does the same for a hang.
 */

import { unitOf } from "../../../kubernetes/component.ts";
import { argsFileOf, TLS } from "../../../kubernetes/paths.ts";
import { type Arguments, valueIn } from "../../../kubernetes/settings/extra.ts";
import { EXECUTABLE, ensureFile, type FileSpec } from "../../../machine/files.ts";
import { dropIn } from "../../../machine/systemd.ts";
import { httpsUrl } from "../../../net/url.ts";
import { LOCAL_API } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { API_PORT } from "../paths.ts";
import { BOOTSTRAP_TOKEN, LOCAL_WEBHOOK, WEBHOOK_UNIT } from "../webhook/access.ts";

export const DELAY_FLAG = "shutdown-delay-duration";
/** For as long, a server that is stopping says so and goes on serving. kube-proxy and the workers' proxies need two. */
export const DELAY_SECONDS = 3;

export const DRAIN_SCRIPT = "/usr/local/sbin/kube-apiserver-drain";

const SCRIPT = `#!/bin/sh
# Written by the kubernetes-control-plane charm. Refuses other machines while the API server starts and stops, and
# while it or its webhook hangs. Each reason has a rule of its own, so that none lifts another's.
not_ready="kube-apiserver is not ready"

rule() {
  "$1" --wait 5 "$2" INPUT ! --in-interface lo --protocol tcp --dport ${API_PORT} --syn \\
    --match comment --comment "$3" --jump REJECT --reject-with tcp-reset 2>/dev/null
}
refuse() {
  for tool in iptables ip6tables; do rule $tool --check "$1" || rule $tool --insert "$1"; done
}
admit() {
  for tool in iptables ip6tables; do while rule $tool --delete "$1"; do :; done; done
}
is_ready() {
  echo "Authorization: Bearer $(cat ${BOOTSTRAP_TOKEN})" |
    curl --silent --fail --output /dev/null --max-time 3 --noproxy '*' --cacert ${TLS.ca} --header @- "$1/readyz"
}
admit_when_ready() {
  # A server that never gets ready is still of use to whoever has to mend it.
  deadline=$(($(date +%s) + 120))
  until is_ready ${httpsUrl(LOCAL_API)} && is_ready ${httpsUrl(LOCAL_WEBHOOK)}; do
    [ "$(date +%s)" -lt $deadline ] || break
    sleep 0.5
  done
  admit "$not_ready"
}
# Its watches back off for up to a minute once they have broken a few times. If it led meanwhile, it would miss the
# nodes' heartbeats, and take their pods out of service. A new process watches nothing until it leads.
depose_controller_manager() {
  systemctl try-restart --no-block --job-mode=fail ${unitOf("kube-controller-manager")}
}
drain() {
  kill -TERM "$MAINPID"
  sleep "$1"
  refuse "$not_ready"
  # On a second signal it would drop the requests that it has.
  while kill -0 "$MAINPID" 2>/dev/null; do sleep 0.2; done
}

# A Python charm has taken the server back, or there is no way to ask whether it is ready.
grep --quiet --no-messages -e --${DELAY_FLAG}= ${argsFileOf("kube-apiserver")} && command -v curl >/dev/null ||
  [ "$1" = answering ] || set -- stopped

case $1 in
starting) refuse "$not_ready" ;;
started) admit_when_ready & ;;
stopping) depose_controller_manager; [ -z "$MAINPID" ] || drain "$2" ;;
stopped) admit "$not_ready"; admit "${unitOf("kube-apiserver")} does not answer" ;;
silent) refuse "$2 does not answer" ;;
answering) admit "$2 does not answer" ;;
esac
exit 0
`;

/** It is run anew for each event, so it is none of the daemon's settings: a restart that has to wait does not hold it up. */
export function installDrainScript({ host }: ControlPlane): void {
  ensureFile(host.files, { path: DRAIN_SCRIPT, content: SCRIPT, mode: EXECUTABLE });
}

export function drainDropIn(extraArgs: Arguments): FileSpec {
  const seconds = delayIn(extraArgs) ?? DELAY_SECONDS;
  return dropIn(unitOf("kube-apiserver"), "drain", {
    // As the machine shuts down, the webhook has to outlast the last request.
    Unit: { After: WEBHOOK_UNIT },
    Service: {
      ExecStartPre: [DRAIN_SCRIPT, "starting"],
      ExecStartPost: [DRAIN_SCRIPT, "started"],
      ExecStop: [DRAIN_SCRIPT, "stopping", `${Math.max(seconds - 1, 0)}`],
      ExecStopPost: [DRAIN_SCRIPT, "stopped"],
      TimeoutStopSec: seconds + 30,
    },
  });
}

const GO_SECONDS: Readonly<Record<string, number>> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6, ns: 1e-9 };

/** Kubernetes reads it as Go does, as in `1.5m` or `1m30s`, and itself refuses what is no duration. */
function delayIn(extraArgs: Arguments): number | undefined {
  const parts = valueIn(extraArgs, DELAY_FLAG)?.matchAll(/(\d*\.?\d*)([a-zµ]+)/g);
  return (
    parts &&
    Math.ceil([...parts].reduce((sum, [, count, unit = ""]) => sum + (Number(count) * (GO_SECONDS[unit] ?? 0) || 0), 0))
  );
}
