import { blocked, maintenance, waiting } from "../../juju/index.ts";
import { EtcdApi, type Member, type MemberStatus, requireQuorum, tolerate } from "./api.ts";
import { type FirstStart, hasOwnData, runEtcd, type Seat, setDataAside } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { agreeOnCluster } from "./founding.ts";
import { identify, LOCAL_SERVER, obtainCertificates, unitOf } from "./identity.ts";
import { installEtcd } from "./install.ts";
import { insist } from "./retry.ts";

/** Makes this unit a voting member: by founding the cluster, by joining it, or by carrying on. */
export async function runMember(context: Etcd): Promise<MemberStatus> {
  const { host, model, relations, need, log } = context;
  await need(installEtcd);
  const charter = await need(agreeOnCluster);
  const seat: Seat = { ...(await need(identify)), token: charter.token, identity: await need(obtainCertificates) };
  const local = new EtcdApi(host, seat.identity, LOCAL_SERVER);

  if (!hasOwnData(host, seat) || (await wasRemoved(context, seat, local))) {
    if (!charter.clusterId && charter.founder !== model.unit.name)
      throw waiting(`Waiting for ${charter.founder} to start the cluster`);
    if ((await model.goalState()).isDying) throw waiting("Being removed");
    const oldData = await setDataAside(host);
    if (oldData) log.warn(`Moved the data of a former member to ${oldData}`);
    const firstStart: FirstStart = charter.clusterId ? await join(context, seat) : { state: "new", members: [seat] };
    if (!(await runEtcd(host, seat, firstStart))) throw waiting("Waiting for etcd to start");
  }
  if (!(await runEtcd(host, seat))) throw waiting("Waiting for etcd: it serves once most members are up");

  const status = await insist(host.clock, "hear from etcd", () => local.status());
  const clusterId = status.header.cluster_id;
  if (charter.clusterId && charter.clusterId !== clusterId)
    throw blocked("This member is in another cluster: remove the unit");
  if (status.isLearner) await promote(context, seat, status.header.member_id);

  await relations.cluster.announceVote(seat.server, clusterId);
  if (!charter.clusterId && (await model.unit.isLeader()))
    await relations.cluster.setCharter({ ...charter, clusterId });
  return status;
}

/** A member that has a quorum, asked for among the other units. */
async function askOthers({ host, relations }: Etcd, { identity }: Seat): Promise<EtcdApi> {
  return requireQuorum(host, identity, await relations.cluster.knownServers());
}

/** Only a member with a quorum can say so, and it is asked only if the local one is silent. */
async function wasRemoved(context: Etcd, seat: Seat, local: EtcdApi): Promise<boolean> {
  if (await local.status().catch(tolerate)) return false;
  const members = await askOthers(context, seat)
    .then((api) => api.members())
    .catch(tolerate);
  return (
    members !== undefined &&
    !members.some(({ name, peerURLs }) => (name ? name === seat.name : peerURLs.includes(seat.peerUrl)))
  );
}

/** Takes a learner's seat, which has no vote, so a join that fails cannot cost the cluster its quorum. */
async function join(context: Etcd, seat: Seat): Promise<FirstStart> {
  const { host, model } = context;
  const isAtMyUrl = ({ peerURLs }: Member) => peerURLs.includes(seat.peerUrl);
  // Relation data does not change within a hook, so waiting here would only hold the machine's lock.
  if ((await context.relations.cluster.knownServers()).length === 0) throw waiting("Waiting to be shown a member");
  await model.unit.setStatus(maintenance("Joining the cluster"));

  const members = await insist(host.clock, "join the cluster", async () => {
    const api = await askOthers(context, seat);
    const members = await api.members();
    const former = members.find((member) => member.name === seat.name || isAtMyUrl(member));
    // A seat that never started is one that an interrupted hook took.
    if (former && !former.name) return members;
    if (former) {
      // A member that has voted must never start empty, so its seat goes and a new one is taken.
      const holder = unitOf(model.app.name, former.name);
      const isFree = holder === model.unit.name || (holder && (await model.goalState()).fateOf(holder) === "gone");
      if (!isFree) throw blocked(`Member ${former.name} already uses ${seat.peerUrl}: give each unit its own machine`);
      await api.remove(former.ID);
    }
    return api.addLearner(seat.peerUrl);
  });
  return {
    state: "existing",
    members: members.flatMap((member) =>
      member.peerURLs.map((peerUrl) => ({ name: isAtMyUrl(member) ? seat.name : member.name || member.ID, peerUrl })),
    ),
  };
}

function promote(context: Etcd, seat: Seat, id: string): Promise<void> {
  return insist(context.host.clock, "become a voting member", async () => {
    const api = await askOthers(context, seat);
    if ((await api.members()).find(({ ID }) => ID === id)?.isLearner) await api.promote(id);
  });
}
