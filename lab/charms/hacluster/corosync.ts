/** Installs and runs corosync and Pacemaker. */
import { installPackages } from "../../../src/machine/apt.ts";
import { ensureDaemon, retireDaemon } from "../../../src/machine/daemon.ts";
import { ensureAbsent, ensureFile, PUBLIC } from "../../../src/machine/files.ts";
import type { Host } from "../../../src/machine/host.ts";

const [COROSYNC, PACEMAKER] = ["corosync.service", "pacemaker.service"];
const START_POLICY = "/usr/sbin/policy-rc.d";

export interface Member {
  readonly id: number;
  readonly hostname: string;
  readonly address: string;
}

/** Left to start, the packages would form a cluster of one node named `node1`, which Pacemaker never forgets. */
export async function installCluster(host: Host): Promise<void> {
  if (!host.files.stat("/usr/sbin/crm") || host.files.stat(START_POLICY)) {
    ensureFile(host.files, { path: START_POLICY, content: "#!/bin/sh\nexit 101\n", mode: 0o755 });
    await installPackages(host, ["corosync", "pacemaker", "crmsh"]);
    ensureAbsent(host.files, START_POLICY);
  }
}

const renderMember = ({ id, hostname, address }: Member) => `  node {
    nodeid: ${id}
    name: ${hostname}
    ring0_addr: ${address}
  }
`;

/** The transport and the quorum are the real charm's. The token time-out and `system` suit a busy, shared kernel. */
const renderConfig = (members: readonly Member[], isIpv6: boolean) => `totem {
  version: 2
  transport: udpu
  ip_version: ${isIpv6 ? "ipv6" : "ipv4"}
  token: 10000
}
system {
  sched_rr: no
  move_to_root_cgroup: no
}
quorum {
  provider: corosync_votequorum
  two_node: ${members.length === 2 ? 1 : 0}
}
logging {
  to_syslog: yes
}
nodelist {
${members.map(renderMember).join("")}}
`;

/** As under the real charm, a change of members restarts both daemons, and so every resource on this node. */
export async function runCluster(host: Host, members: readonly Member[], isIpv6: boolean): Promise<void> {
  const config = { path: "/etc/corosync/corosync.conf", content: renderConfig(members, isIpv6), mode: PUBLIC };
  await ensureDaemon(host, { unit: COROSYNC, files: [config], probationMs: 0 });
  await ensureDaemon(host, { unit: PACEMAKER, files: [], probationMs: 0 });
}

export async function retireCluster(host: Host): Promise<void> {
  for (const unit of [PACEMAKER, COROSYNC]) await retireDaemon(host, unit);
  ensureAbsent(host.files, "/var/lib/pacemaker/cib");
}
