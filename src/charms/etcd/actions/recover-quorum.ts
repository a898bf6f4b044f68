import { ActionFailure, defineAction, param } from "../../../juju/index.ts";
import { poll } from "../../../machine/poll.ts";
import { systemctl } from "../../../machine/systemd.ts";
import { ELECTION_MS, EtcdApi, requireQuorum, tolerate } from "../api.ts";
import type { Seat } from "../config.ts";
import { type LocalMember, pauseEtcd } from "../daemon.ts";
import { findData } from "../data.ts";
import { stageDatabase, stagedData } from "../database.ts";
import type { Etcd } from "../declarations.ts";
import { requireRestorer } from "../etcdctl.ts";
import { newToken } from "../founding.ts";
import { UNIT } from "../paths.ts";
import type { Charter } from "../peers.ts";
import { withReplayed } from "../replay.ts";
import { carryOutOrder, restoreOrder } from "../restoring.ts";
import { checkSeat, describeSeat } from "../seat.ts";
import { requireCluster } from "./replacing.ts";
import { requireMember } from "./support.ts";

export const recoverQuorum = defineAction({
  description:
    "After most members are lost for good, start a new cluster from this member's data. The other units join it as they return. Without `confirm`, it only says what it would do. Run it on one unit, which need not be the leader.",
  params: {
    confirm: param.boolean({ description: "Whether to go ahead.", default: false }),
    force: param.boolean({
      description: "Whether to go ahead although another member is known to have later writes, which are then lost.",
      default: false,
    }),
  },
  reconcile: true,
  async run(context: Etcd, { params, progress }) {
    const { host, model } = context;
    const member = requireMember(host);
    const charter = await requireCluster(context);
    const dataDir = await requireOwnData(context, member, charter);
    await refuseQuorum(context, member, charter);

    requireRestorer(host);
    const { lines, ahead, revision } = await survey(context, member, charter);
    if (!params.confirm) throw new ActionFailure([plan(model.unit.name), ...lines, CONFIRM].join("\n"));
    if (ahead && !params.force) {
      throw new ActionFailure(`${ahead} has later writes: run the action there, or pass force=true to lose them`);
    }

    const seat = await describeSeat(context, newToken(host), dataDir);
    checkSeat(context, seat);
    await progress("Reading this member's data");
    const isBumped = await stageOwnData(context, seat, revision);
    await progress("Replacing the cluster");
    restoreOrder(context).write({ replaces: charter.token, token: seat.token, dataDir });
    await carryOutOrder(context, charter);

    const warning = isBumped
      ? ""
      : " Revisions may have gone back: restart every Kubernetes daemon, the API servers first.";
    return { result: `Recovered, and the old data is set aside. The other units rejoin by themselves.${warning}` };
  },
});

const CONFIRM = "Nothing has been changed. To go ahead, pass confirm=true.";

const plan = (unit: string) => `This would start a new cluster from the data of ${unit}, and set the old data aside.
Lost would be all v2 keys, and the writes that this member has not heard to be committed.
Members that are only cut off from this one may still be taking writes: make sure that they are down.`;

async function requireOwnData({ host, relations }: Etcd, { config }: LocalMember, { token }: Charter): Promise<string> {
  const rival = (await relations.cluster.peers()).find(({ restoration }) => restoration?.replaces === token);
  if (rival) throw new ActionFailure(`${rival.unit} has already replaced the cluster: see juju status`);
  // It answers none of the questions that follow.
  if (config.isPythons) throw new ActionFailure("This unit has not taken its member over yet: see juju status");
  const dataDir = config.token === token && findData(host, config);
  if (!dataDir) throw new ActionFailure("This unit has none of the cluster's data: run it on another, or use restore");
  return dataDir;
}

async function refuseQuorum({ host, relations }: Etcd, { identity, config }: LocalMember, { clusterId }: Charter) {
  const servers = [config.localServer, ...(await relations.cluster.knownServers())];
  // An election is no loss of quorum.
  if (await poll(host.clock, ELECTION_MS, () => requireQuorum(host, identity, servers, clusterId).catch(tolerate))) {
    throw new ActionFailure("The cluster has a quorum, so there is nothing to recover. Remove the units that are lost");
  }
}

/** How far each member has got. One that has had no quorum since it started does not say. */
async function survey({ host, model, relations }: Etcd, { api, identity }: LocalMember, { clusterId }: Charter) {
  const others = (await relations.cluster.peers()).flatMap(({ unit, server }) =>
    server ? { unit, api: new EtcdApi(host, identity, server) } : [],
  );
  const positions = [];
  for (const member of [{ unit: model.unit.name, api }, ...others]) {
    const { header, raftIndex } = (await member.api.status().catch(tolerate)) ?? {};
    const index = header && header.cluster_id === clusterId ? Number(raftIndex) : undefined;
    positions.push({ unit: member.unit, index, revision: Number(header?.revision ?? 0) });
  }
  const own = positions[0]?.index;
  const [furthest] = positions.toSorted((a, b) => (b.index ?? -1) - (a.index ?? -1));
  const ahead = own !== undefined && furthest?.index !== own ? furthest?.unit : undefined;
  const lines = positions.map(({ unit, index, revision }) =>
    index === undefined
      ? `${unit} does not answer, so how far it got is unknown.`
      : `${unit} is at revision ${revision}, log index ${index}${unit === ahead ? ", further ahead: run it there" : ""}.`,
  );
  return { lines, ahead, revision: Math.max(...positions.map(({ revision }) => revision)) };
}

/** Leaves the member stopped, unless it fails. */
async function stageOwnData({ host }: Etcd, seat: Seat, revision: number): Promise<boolean> {
  await pauseEtcd(host);
  try {
    return await withReplayed(host, seat.dataDir, (database) => stageDatabase(host, database, seat, revision));
  } catch (error) {
    host.files.remove(stagedData(seat));
    await systemctl(host, "start", UNIT);
    throw error;
  }
}
