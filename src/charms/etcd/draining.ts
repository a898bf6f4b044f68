/**
 * On SIGTERM, etcd 3.4 cancels the calls that are under way on a TLS port, and clients do not repeat a write. They do
 * repeat a call that the server says it has never seen. So for a moment before the signal, the firewall holds new calls
 * back while the others finish. systemd sees to it, which covers reboots and snapd's refreshes too.
 */
import { EXECUTABLE, type FileSpec } from "../../machine/files.ts";
import { dropIn } from "../../machine/systemd.ts";
import { CONFIG, UNIT } from "./paths.ts";

const PATH = "/usr/local/sbin/etcd-drain";

const SCRIPT = String.raw`#!/bin/sh
# Written by the etcd charm. Lets the calls that etcd has finish before it stops, and keeps new ones from it.

port=$(sed -n 's/^advertise-client-urls:.*:\([0-9][0-9]*\).*/\1/p' ${CONFIG})

serves_other_machines() {
  ss --no-header --tcp --numeric state established "sport = :$port" |
    awk '{ sub(/:[0-9]+$/, "", $3); sub(/:[0-9]+$/, "", $4) } $3 != $4 { found = 1 } END { exit !found }'
}
hold() {
  # Bare acknowledgements must pass, or etcd's answers and its GOAWAY would stall.
  for data in '--tcp-flags PSH PSH' '--match length --length 128:65535'; do
    $1 --wait 5 --insert INPUT --protocol tcp --dport "$port" $data --match comment --comment etcd-drain --jump DROP
  done
}
release() {
  $1 --wait 5 --list-rules INPUT | sed -n '/--comment etcd-drain /s/^-A/-D/p' | xargs -r -L 1 $1 --wait 5
}

command -v iptables >/dev/null || exit 0
case $1 in
stopping) [ -n "$MAINPID" ] && serves_other_machines && { hold iptables; hold ip6tables; sleep 0.5; } ;;
stopped) release iptables; release ip6tables ;;
esac
exit 0
`;

export const DRAINING_FILES: readonly FileSpec[] = [
  { path: PATH, content: SCRIPT, mode: EXECUTABLE },
  dropIn(UNIT, "drain", { Service: { ExecStop: [PATH, "stopping"], ExecStopPost: [PATH, "stopped"] } }),
];
