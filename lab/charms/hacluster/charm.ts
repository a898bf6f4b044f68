import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { blocked, type Context, defineCharm, endpoint, option, waiting } from "../../../src/juju/index.ts";
import { fingerprint } from "../../../src/machine/fingerprint.ts";
import { StoredRecord } from "../../../src/machine/record.ts";
import { installCluster, type Member, retireCluster, runCluster } from "./corosync.ts";
import { configurePacemaker, releaseResources } from "./crm.ts";

const options = {
  cluster_count: option.int({ description: "How many units there must be before resources are set up.", default: 3 }),
  "prefer-ipv6": option.boolean({ description: "Whether corosync speaks IPv6, and not IPv4.", default: false }),
};
const provides = { ha: endpoint({ interface: "hacluster", scope: "container" }) };
const peers = { hanode: endpoint({ interface: "hacluster" }) };
type HaCluster = Context<typeof options, typeof provides & typeof peers>;

/** corosync keeps the id 0 for itself. */
const nodeIdOf = (unit: string) => 1000 + Number(unit.split("/")[1]);

const install = ({ host }: HaCluster) => installCluster(host);

/** The units that have their packages, this one included. */
async function findMembers({ host, model, options, relations, need }: HaCluster): Promise<Member[]> {
  await need(install);
  const [relation] = await relations.hanode.relations();
  if (!relation) throw waiting("Waiting for the peer relation");
  relation.ownUnit.update({ hostname: host.hostname() });
  const units = [{ name: model.unit.name, data: await relation.ownUnit.read() }, ...(await relation.units())];
  const members = units.flatMap(({ name, data: { hostname, "ingress-address": address } }) =>
    hostname && address ? [{ id: nodeIdOf(name), hostname, address }] : [],
  );
  if (members.length < options.cluster_count) {
    throw blocked(`Insufficient peer units for ha cluster (require ${options.cluster_count})`);
  }
  return members.sort((a, b) => a.id - b.id);
}

const memberList = v.array(v.object({ id: v.number(), hostname: v.string(), address: v.string() }));

/** As under the real charm, a unit that leaves restarts nothing: corosync goes on counting it until another joins. */
async function formCluster({ host, model, options, need }: HaCluster): Promise<void> {
  const ring = new StoredRecord<Member[]>(host.files, `${model.stateDir}/ring.json`, 1, memberList);
  const [before, now] = [ring.read() ?? [], await need(findMembers)];
  const members = now.every((member) => before.some((known) => isDeepStrictEqual(known, member))) ? before : now;
  ring.write(members);
  await runCluster(host, members, options["prefer-ipv6"]);
}

/**
 * As in the real charm, only the leader's principal is heard, and only when it or the members change: a new leader does
 * not catch up. The others say that they are clustered without waiting for the leader.
 */
async function servePrincipal({ host, model, relations, need }: HaCluster): Promise<void> {
  await need(formCluster);
  const [relation] = await relations.ha.relations();
  const [principal] = (await relation?.units()) ?? [];
  if (!relation || !principal) throw waiting("Waiting for the principal");
  const lastSeen = new StoredRecord(host.files, `${model.stateDir}/last-seen.json`, 1, v.string());
  const seen = fingerprint(principal.data, await need(findMembers));
  if (lastSeen.read() !== seen && (await model.unit.isLeader())) await configurePacemaker(host, principal.data);
  lastSeen.write(seen);
  relation.ownUnit.update({ clustered: "yes" });
}

export const hacluster = defineCharm({
  name: "hacluster",
  summary: "The lab's stand-in for Charmhub's hacluster",
  description:
    "Runs real corosync and Pacemaker, with the principal's resources. It has no fencing, and no MAAS for DNS.",
  subordinate: true,
  options,
  provides,
  peers,
  // Juju wants every subordinate to require something in container scope.
  requires: { "juju-info": endpoint({ interface: "juju-info", scope: "container" }) },
  steps: [install, formCluster, servePrincipal],
  teardown: [({ host }) => releaseResources(host), ({ host }) => retireCluster(host)],
});
