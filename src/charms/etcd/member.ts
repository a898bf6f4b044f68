import { blocked, maintenance, ranPython, type Unmet, waiting } from "../../juju/index.ts";
import { EtcdApi, type Member, type MemberStatus, requireQuorum } from "./api.ts";
import { type Config, type FirstStart, readConfig, type Seat } from "./config.ts";
import { runEtcd, stopEtcd } from "./daemon.ts";
import { findData, setDataAside } from "./data.ts";
import { stageVolumeData } from "./database.ts";
import type { Etcd } from "./declarations.ts";
import { agreeOnCluster, isFounded } from "./founding.ts";
import { memberNameOf, unitOf } from "./identity.ts";
import { installEtcd, installForSeat } from "./install.ts";
import { DEFAULT_DATA } from "./paths.ts";
import type { Charter } from "./peers.ts";
import { carryOn } from "./reconfiguring.ts";
import { wasRemoved } from "./removed.ts";
import { installStagedData } from "./restoring.ts";
import { insist } from "./retry.ts";
import { checkSeat, describeSeat } from "./seat.ts";
import { seriesOf } from "./series.ts";
import { mountVolume } from "./volume.ts";

export interface RunningMember extends MemberStatus {
  /** What it runs on, which lags behind the options while a change has to wait. */
  readonly config: Config;
  readonly api: EtcdApi;
  /** Why it lags, if it does. */
  readonly setback: Unmet | undefined;
}

/** Makes this unit a voting member: by founding the cluster, by joining it, or by carrying on. */
export async function runMember(context: Etcd): Promise<RunningMember> {
  const { host, model, relations, need, want } = context;
  await need(installEtcd);
  const charter = await need(agreeOnCluster);
  const volume = await want(mountVolume);
  const before = readConfig(host);
  const ownData = isOwn(context, before, charter) ? findData(host, before) : undefined;
  // A volume that cannot be mounted may hold the data, so only a member that has its own can do without.
  const dataDir = (ownData ? volume : await need(mountVolume)) ?? ownData ?? DEFAULT_DATA;
  const place = await describeSeat(context, charter.token, dataDir);

  const isKept = ownData && !(await wasRemoved(host, before, place, () => askOthers(context, place)));
  const seat = isKept ? place : await takeSeat(context, charter, dataDir);
  const { isUp, setback } = await carryOn(context, seat, isKept ? ownData : dataDir);
  const config = readConfig(host);
  if (!isUp || !config) throw waiting("Waiting for etcd: it serves once most members are up");

  const api = new EtcdApi(host, seat.identity, config.localServer);
  const status = await insist(host.clock, "hear from etcd", () => api.status());
  const clusterId = status.header.cluster_id;
  if (charter.clusterId && charter.clusterId !== clusterId)
    throw blocked("This member is in another cluster: remove the unit");
  if (status.isLearner) await promote(context, seat, status.header.member_id);

  await relations.cluster.announceVote(config.server, clusterId, seriesOf(status.version));
  if (!charter.clusterId && (await model.unit.isLeader()))
    await relations.cluster.setCharter({ ...charter, founder: model.unit.name, clusterId });
  return { ...status, config, api, setback };
}

/** As `runMember`, but stopped until the member runs on the present options and CA bundle. */
export async function updateMember({ need }: Etcd): Promise<RunningMember> {
  const member = await need(runMember);
  if (member.setback) throw member.setback;
  return member;
}

/** Whether the config is this member's, and not left by an earlier unit or another cluster. */
function isOwn(context: Etcd, config: Config | undefined, { token, founder }: Charter): boolean {
  // Without a config to say otherwise, setting data aside would be a guess.
  if (!config) return true;
  const isInherited = config.isPythons && ranPython(context) && !founder;
  return config.name === memberNameOf(context.model.unit.name) && (config.token === token || isInherited);
}

/** Starts a member that has no data of its own. */
async function takeSeat(context: Etcd, charter: Charter, dataDir: string): Promise<Seat> {
  const { host, model } = context;
  if (!isFounded(charter) && charter.founder !== model.unit.name)
    throw waiting(`Waiting for ${charter.founder} to start the cluster`);
  if ((await model.goalStateIfKnown())?.isDying) throw waiting("Being removed");
  await stopEtcd(host);
  await installForSeat(context);
  const seat = await describeSeat(context, charter.token, dataDir);
  checkSeat(context, seat);
  if (!isFounded(charter) && (await stageVolumeData(context, seat))) {
    await installStagedData(context, seat);
    return seat;
  }

  for (const old of [findData(host, readConfig(host)), dataDir]) if (old) setDataAside(context, old);
  const firstStart: FirstStart = isFounded(charter) ? await join(context, seat) : { state: "new", members: [seat] };
  if (!(await runEtcd(host, seat, firstStart))) throw waiting("Waiting for etcd to start");
  return seat;
}

/** A member that has a quorum, asked for among the other units. */
async function askOthers({ host, relations, need }: Etcd, { identity }: Seat): Promise<EtcdApi> {
  const { clusterId } = await need(agreeOnCluster);
  return requireQuorum(host, identity, await relations.cluster.knownServers(), clusterId);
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
