/** The two actions that replace the cluster. They take no turn: they are for when the other units cannot answer. */

import { ELECTION_MS, tolerate } from "../../../interfaces/etcd-client.ts";
import { RECOVERY_PREFIX } from "../../../interfaces/etcd-recovery.ts";
import { ActionFailure, type ActionResults, defineAction, param, requireLeader } from "../../../juju/index.ts";
import { packDirectory, withUnpacked } from "../../../machine/archive.ts";
import { digestOf } from "../../../machine/digest.ts";
import { freeSpace } from "../../../machine/disk.ts";
import type { Host } from "../../../machine/host.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { poll } from "../../../machine/poll.ts";
import { parseRecoveryKey } from "../../../pki/age.ts";
import { currentCharter, refusePythonUnits } from "../adopt/settings.ts";
import { carryOutOrder, newToken, restoreOrder } from "../cluster/charter.ts";
import { readKeys, stageDatabase, stagedData, withReplayed } from "../cluster/database.ts";
import { findQuorum } from "../cluster/quorum.ts";
import { checkSeat, describeSeat } from "../cluster/seat.ts";
import { readConfig, type Seat } from "../daemon/config.ts";
import { findData } from "../daemon/data.ts";
import { requireRestorer } from "../daemon/snap.ts";
import { type LocalMember, localMember, pauseEtcd, requireMember, resumeEtcd } from "../daemon/unit.ts";
import type { Etcd } from "../declarations.ts";
import { runMember } from "../member/service.ts";
import { COMMON, DEFAULT_DATA } from "../paths.ts";
import { type Charter, isFounded } from "../peers.ts";
import { takeSafetySnapshot } from "../snapshots/safety.ts";
import { mountVolume } from "../storage/volume.ts";
import { installEtcd } from "../upgrade/install.ts";
import { type Handover, prepareHandover } from "./handover.ts";
import { directoryParam, saveSnapshot } from "./snapshot.ts";
import { withArchive } from "./sources.ts";

/** Where a snapshot has it, and where an archive of a data directory does. */
const DATABASES = ["db", "member/snap/db"];
const MOST_MEMBERS = 1000;

export const restore = defineAction({
  description:
    "Replace all of the cluster's keys with those in a backup, after checking it. The other units then rejoin, and Kubernetes moves to the restored data, by themselves. Run it on the leader.",
  params: {
    from: param.string({
      description: "`latest` in the bucket, or a name that `list-backups` shows. Without it, the `snapshot` resource.",
    }),
    "recovery-key": param.string({
      description:
        "From the control plane's `get-recovery-key`. An encrypted backup needs it, and so does another cluster's.",
      parse: parseRecoveryKey,
    }),
    force: param.flag(
      "Whether to do without the control plane's keys in the snapshot, if the recovery key is lost. Encrypted Secrets then stay unreadable.",
    ),
    target: directoryParam("The directory for the archive of the present keys.", UBUNTU_HOME),
    "skip-backup": param.boolean({
      description: "Whether to do without that archive. Each member's data is set aside on its machine in any case.",
      default: true,
    }),
  },
  reconcile: true,
  async run(context: Etcd, { params, progress }) {
    const { host, need } = context;
    const { from, force, "recovery-key": key } = params;
    await requireLeader(context);
    const { token: replaces } = await requireCluster(context);
    await need(installEtcd);
    const dataDir = (await need(mountVolume)) ?? findData(host, readConfig(host)) ?? DEFAULT_DATA;
    const seat = await describeSeat(context, newToken(host), dataDir);
    checkSeat(context, seat);

    await progress("Checking the snapshot");
    const revision = Number((await localMember(host)?.api.statusIfUp())?.header.revision ?? 0);
    let handover: Handover = {};
    async function vet(copy: string) {
      handover = await prepareHandover(context, await readKeys(host, copy, RECOVERY_PREFIX), { key, force });
    }
    const { name, isBumped } = await withArchive(context, { from, key }, async (archive, name) => ({
      name,
      isBumped: await withDatabase(host, archive, (database) => stageDatabase(host, database, seat, revision, vet)),
    }));
    const safety = await takeSafetySnapshot(context, "restore");
    const backup = params["skip-backup"]
      ? undefined
      : await backUp(host, params.target).catch((error) => {
          host.files.remove(stagedData(seat));
          throw error;
        });

    await progress("Replacing the cluster");
    restoreOrder(context).write({
      replaces,
      token: seat.token,
      dataDir,
      news: { isRewound: !isBumped, ...handover.news },
    });
    await need(runMember);
    return {
      result: `Restored ${name}. ${whatFollows(isBumped)}`,
      ...handover.results,
      ...(safety.name && { undo: `juju run ${context.model.unit.name} restore from=${safety.name}` }),
      ...(safety.problem && { warning: `The old data is set aside, but has no snapshot: ${safety.problem}` }),
      ...(backup && { backup }),
    };
  },
});

function whatFollows(isBumped: boolean): string {
  const caveat =
    " This etcd cannot move revisions ahead, so your own pods that watch the API may miss changes until they restart.";
  return `The other units and Kubernetes follow by themselves.${isBumped ? "" : caveat}`;
}

async function withDatabase<T>(host: Host, archive: string, use: (database: string) => Promise<T>): Promise<T> {
  // A full disk would stop the member that still serves.
  const limits = { mostBytes: Math.floor((await freeSpace(host, COMMON)) / 3), mostMembers: MOST_MEMBERS };
  return withUnpacked(host, archive, limits, (directory) => {
    const database = DATABASES.find((name) => host.files.stat(`${directory}/${name}`)?.kind === "file");
    if (!database) throw new ActionFailure("The archive holds no database: use one from the snapshot action");
    return use(`${directory}/${database}`);
  });
}

/** A snapshot if the member serves, and else its files. `restore` takes either. */
async function backUp(host: Host, target: string): Promise<ActionResults> {
  const member = localMember(host);
  const dataDir = findData(host, member?.config);
  if (!member || !dataDir) return { error: "This unit has no data to back up" };

  const stamp = host.clock.now().toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const path = `${target}/etcd-data-${stamp}.tar.gz`;
  if (await member.api.versions()) await saveSnapshot(host, member.config, path);
  else await packDirectory(host, dataDir, ["./member"], { path, owner: host.files.stat(UBUNTU_HOME) });
  return { path, sha256sum: await digestOf(host, path) };
}

export const recoverQuorum = defineAction({
  description:
    "After most members are lost for good, start a new cluster from this member's data. The other units join it as they return. Without `confirm`, it only says what it would do. Run it on one unit, which need not be the leader.",
  params: {
    confirm: param.flag("Whether to go ahead."),
    force: param.flag(
      "Whether to go ahead although another member is known to have later writes, which are then lost.",
    ),
  },
  reconcile: true,
  async run(context: Etcd, { params, progress }) {
    const { host, model } = context;
    const member = requireMember(host);
    const charter = await requireCluster(context);
    const dataDir = await requireOwnData(context, member, charter);
    // An election is no loss of quorum.
    if (await poll(host.clock, ELECTION_MS, () => findQuorum(context, member.api).catch(tolerate)))
      throw new ActionFailure(
        "The cluster has a quorum, so there is nothing to recover. Remove the units that are lost",
      );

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
    restoreOrder(context).write({
      replaces: charter.token,
      token: seat.token,
      dataDir,
      news: { isRewound: !isBumped, isRecovery: true },
    });
    await carryOutOrder(context, charter);
    return { result: `Recovered, and the old data is set aside. ${whatFollows(isBumped)}` };
  },
});

const CONFIRM = "Nothing has been changed. To go ahead, pass confirm=true.";

const plan = (unit: string) => `This would start a new cluster from the data of ${unit}, and set the old data aside.
Lost would be all v2 keys, and the writes that this member has not heard to be committed.
Members that are only cut off from this one may still be taking writes: make sure that they are down.`;

async function requireOwnData({ host, relations }: Etcd, { config }: LocalMember, { token }: Charter): Promise<string> {
  const rival = (await relations.cluster.othersSeenOrNot()).find(({ restoration }) => restoration?.replaces === token);
  if (rival) throw new ActionFailure(`${rival.unit} has already replaced the cluster: see juju status`);
  // It answers none of the questions that follow.
  if (config.isPythons) throw new ActionFailure("This unit has not taken its member over yet: see juju status");
  const dataDir = config.token === token && findData(host, config);
  if (!dataDir) throw new ActionFailure("This unit has none of the cluster's data: run it on another, or use restore");
  return dataDir;
}

/** How far each member has got. One that has had no quorum since it started does not say. */
async function survey({ model, relations }: Etcd, { api }: LocalMember, { clusterId }: Charter) {
  const others = (await relations.cluster.othersSeenOrNot()).flatMap(({ unit, server }) =>
    server ? { unit, api: api.at(server) } : [],
  );
  const positions = [];
  for (const member of [{ unit: model.unit.name, api }, ...others]) {
    const { header, raftIndex } = (await member.api.statusIfUp()) ?? {};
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
    await resumeEtcd(host);
    throw error;
  }
}

async function requireCluster(context: Etcd): Promise<Charter> {
  const charter = await currentCharter(context);
  if (!charter || !isFounded(charter)) throw new ActionFailure("The cluster has not started yet: see juju status");
  if (restoreOrder(context).read()?.replaces === charter.token) {
    throw new ActionFailure("An earlier restore is not finished: see juju status");
  }
  await refusePythonUnits(context, charter);
  return charter;
}
