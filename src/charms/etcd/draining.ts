/**
 * On SIGTERM, etcd 3.4 cancels the calls that are under way on a TLS port, and clients do not repeat a write. They do
 * repeat a call that the server says it has never seen. So for a moment before the signal, the firewall holds new calls
 * back while the others finish. systemd sees to it, which covers reboots and snapd's refreshes too.
 */

import { EXECUTABLE, type FileSpec } from "../../machine/files.ts";
import type { Host } from "../../machine/host.ts";
import { dropIn } from "../../machine/systemd.ts";
import type { Address } from "../../net/address.ts";
import { CONFIG, UNIT } from "./paths.ts";

const PATH = "/usr/local/sbin/etcd-drain";

const SCRIPT = String.raw`#!/bin/sh
# Written by the etcd charm. Lets the calls that etcd has finish before it stops, and keeps new ones from it.

port_of() {
  sed -n "s/^$1:"'.*:\([0-9][0-9]*\).*/\1/p' ${CONFIG}
}
port=$(port_of advertise-client-urls)

serves_other_machines() {
  ss --no-header --tcp --numeric state established "sport = :$port" |
    awk '{ sub(/:[0-9]+$/, "", $3); sub(/:[0-9]+$/, "", $4) } $3 != $4 { found = 1 } END { exit !found }'
}
# hold NAME MATCH...: drops data, which TCP sends again. Bare acknowledgements must pass, or etcd's answers would stall.
hold() {
  name=$1
  shift
  for tool in iptables ip6tables; do
    for data in '--tcp-flags PSH PSH' '--match length --length 128:65535'; do
      $tool --wait 5 --insert INPUT --protocol tcp "$@" $data --match comment --comment "$name" --jump DROP 2>/dev/null
    done
  done
}
release() {
  for tool in iptables ip6tables; do
    $tool --wait 5 --list-rules INPUT | sed -n "/--comment $1 /s/^-A/-D/p" | xargs -r -L 1 $tool --wait 5
  done
}

command -v iptables >/dev/null || exit 0
case $1 in
stopping) [ -n "$MAINPID" ] && serves_other_machines && { hold etcd-drain --dport "$port"; sleep 0.5; } ;;
stopped) release 'etcd-\(drain\|handover\)' ;;
handing-over)
  # In case the caller dies.
  setsid sh -c "sleep 5; $0 handed-over" >/dev/null 2>&1 </dev/null &
  hold etcd-handover ! --in-interface lo --dport "$port"
  [ -z "$2" ] || hold etcd-handover --source "$2" --match multiport --ports "$(port_of initial-advertise-peer-urls)"
  sleep 0.1
  ;;
handed-over) release etcd-handover ;;
esac
exit 0
`;

export const DRAINING_FILES: readonly FileSpec[] = [
  { path: PATH, content: SCRIPT, mode: EXECUTABLE },
  dropIn(UNIT, "drain", { Service: { ExecStop: [PATH, "stopping"], ExecStopPost: [PATH, "stopped"] } }),
];

/** For TCP to send again what was dropped. */
const RETRANSMISSION_MS = 1500;

/**
 * A leader drops the writes that reach it while it hands over, but passes on those that come later. So those of its
 * clients and of the `bystanders` are held back. The heir cannot be, since it has to answer.
 */
export async function holdingWrites(host: Host, bystanders: readonly Address[], handOver: () => Promise<void>) {
  await host.run(PATH, ["handing-over", bystanders.join(",")]);
  try {
    await handOver();
  } finally {
    await host.run(PATH, ["handed-over"]);
  }
  await host.clock.sleep(RETRANSMISSION_MS);
}
