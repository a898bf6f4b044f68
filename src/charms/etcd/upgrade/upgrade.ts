/** Moves a running member to another snap. etcd goes up one series at a time, and never down once all members are up. */

import * as v from "valibot";
import { ELECTION_MS, tolerate } from "../../../interfaces/etcd-client.ts";
import { blocked, rollOut, waiting } from "../../../juju/index.ts";
import type { SnapSource } from "../../../juju/snap-source.ts";
import { adviceToKeepChannel } from "../../../juju/snap-source.ts";
import { runTo } from "../../../machine/command.ts";
import { copyInto, requireRoom } from "../../../machine/disk.ts";
import type { Host } from "../../../machine/host.ts";
import { some } from "../../../machine/messages.ts";
import { compareVersions } from "../../../machine/order.ts";
import { poll } from "../../../machine/poll.ts";
import { noteSnap, revertSnap, seriesOf, snapNote } from "../../../machine/snaps.ts";
import { enableUnit, lastWords, systemctl } from "../../../machine/systemd.ts";
import { currentCharter } from "../adopt/settings.ts";
import { v2KeysOn } from "../adopt/v2-api.ts";
import { findQuorum, memberTurns, quorumHolds } from "../cluster/quorum.ts";
import { readConfig } from "../daemon/config.ts";
import { findData, setDataAside } from "../daemon/data.ts";
import {
  canRestore,
  hasEtcdutl,
  installedSeries,
  isSince,
  lacksEtcdutl,
  oldestOf,
  SERIES,
  SNAP,
  seriesAfter,
} from "../daemon/snap.ts";
import { type LocalMember, localMember, pauseEtcd, resumeEtcd } from "../daemon/unit.ts";
import type { Etcd } from "../declarations.ts";
import { DEFAULT_DATA, SNAP_HOME, UNIT } from "../paths.ts";
import { snapshotBeforeUpgrade } from "../snapshots/safety.ts";
import { clearV2Log, hasFalseRemovals, preventFalseRemovals } from "./precautions.ts";

/** What etcd's guide asks for. Earlier ones can hand 3.6 a wrong member list, and do not check their log for it. */
const LAST_STOP_BEFORE_3_6 = "3.5.32";

export type Source = SnapSource & { readonly series: string };
type Cluster = Awaited<ReturnType<typeof surveyCluster>>;

const noteSchema = v.object({ ...snapNote.entries, series: v.string() });
type Note = v.InferOutput<typeof noteSchema>;

export async function followSource(context: Etcd, source: Source | undefined): Promise<void> {
  const { host } = context;
  const member = localMember(host);
  const move = source && !source.isInstalled ? await planMove(context, member, source) : undefined;
  await rollOut(context, {
    name: "snap",
    target: move && `etcd ${source?.version} from ${source?.name}`,
    // A restore may mend what a move was refused for.
    on: member?.config.token,
    daemons: [UNIT],
    isReady: async () => !!member && member.api.hasQuorum(),
    turns: memberTurns,
    permit: () => snapshotBeforeUpgrade(context, source?.version),
    gate: quorumHolds,
    advice: source?.file ? undefined : adviceToKeepChannel(context, SNAP),
    apply: async () => move?.(),
    resume: () => enableEtcd(host),
    undo: {
      schema: v.optional(noteSchema),
      note: () => noteInstalled(host),
      restore: async (note) => note && goBack(context, note),
    },
  });
}

/** Refuses a snap that this charm could not look after. The store does not tell a snap's commands, but a file does. */
export async function requireUsable({ host }: Etcd, { name, file, version, series }: Source): Promise<void> {
  if (!SERIES.some((each) => each === series))
    throw blocked(`Not installing etcd ${version} from ${name}: this charm runs ${SERIES.join(", ")}`);
  if (!file || !isSince("3.6", series)) return;
  const info = await runTo("read etcd.snap", host, ["snap", "info", file]);
  if (!info.includes("etcd.etcdutl")) throw blocked(lacksEtcdutl(version));
}

/** Resolves to what makes the move, unless that would be unsafe. */
async function planMove(context: Etcd, member: LocalMember | undefined, source: Source): Promise<() => Promise<void>> {
  const isSameSeries = source.series === installedSeries(context.host);
  if (isSameSeries && !member?.config.isPythons) return source.install;

  await requireUsable(context, source);
  if (!member || member.config.isPythons)
    throw waiting(`Waiting to take the member over before moving to ${source.name}`);
  // One that has never come up on its snap may be asked back to the series that it last served on.
  const lastServed = (await context.relations.cluster.self()).series;
  if (source.series === lastServed && !(await member.api.versions())) return source.install;
  const cluster = await surveyCluster(context, member, source);
  // An upgrade that some member has yet to make can be called off.
  if (source.series === cluster.series) return source.install;

  await requireReady(context, member, cluster, source);
  return () => upgrade(context, member, source);
}

async function surveyCluster(context: Etcd, { api }: LocalMember, { series }: Source) {
  const { host } = context;
  async function survey() {
    const up = [];
    const down: string[] = [];
    for (const { ID, name, server } of await (await findQuorum(context, api)).members()) {
      const { etcdserver: version, etcdcluster = "" } = (server && (await api.at(server).versions())) ?? {};
      if (server && version) up.push({ ID, name, server, version, agreed: seriesOf(etcdcluster) });
      else down.push(name || "a member that is joining");
    }
    // The members agree on a new series a few seconds after the last has reached it.
    const expected = oldestOf(up.map(({ version, agreed }) => (down.length > 0 ? agreed : seriesOf(version))));
    return expected && up.every(({ agreed }) => agreed === expected) ? { series: expected, up, down } : undefined;
  }
  const cluster = await poll(host.clock, ELECTION_MS, () => survey().catch(tolerate));
  if (!cluster) throw waiting(`Waiting to move to etcd ${series}: no quorum of members agrees on the present series`);
  return cluster;
}

async function requireReady(context: Etcd, member: LocalMember, cluster: Cluster, source: Source): Promise<void> {
  const refuse = (reason: string) => blocked(`Not moving from etcd ${cluster.series} to ${source.series}: ${reason}`);
  const wait = (reason: string) => waiting(`Waiting to move to etcd ${source.series}: ${reason}`);
  const ask = (series?: string) => (source.file ? `Attach a snap of ${series}` : `Set channel=${series}/stable`);
  const { host } = context;
  const next = seriesAfter(cluster.series);
  if (compareVersions(source.series, cluster.series) < 0) throw refuse(`it cannot go down. ${ask(cluster.series)}`);
  if (source.series !== next) throw refuse(`it cannot skip a series. ${ask(next)} first`);
  if (cluster.down.length > 0) throw wait(`every member must be up, and ${some(cluster.down)} is not`);
  if (source.series !== "3.6") return;

  const keys = (await v2KeysOn(member.api)) ?? [];
  if (keys.length > 0) throw refuse(`that ends the v2 API, which still holds ${some(keys)}. Delete its keys first`);
  if ((await currentCharter(context))?.pythonEra) throw refuse("the Python charm cannot run it. Run finish-migration");
  const outdated = cluster.up.filter(({ version }) => compareVersions(version, LAST_STOP_BEFORE_3_6) < 0);
  if (outdated.length > 0) {
    const names = some(outdated.map(({ name }) => name));
    throw refuse(`${names} must first run ${LAST_STOP_BEFORE_3_6} or later. Refresh the snap, one unit at a time`);
  }
  if (!hasEtcdutl(host)) throw refuse("this snap has no etcdutl to check the data with");
  const ids = cluster.up.map(({ ID }) => ID);
  if (await hasFalseRemovals(host, member, ids))
    throw refuse("this member's database has live members down as removed. To mend it, take a snapshot and restore it");
  // One v2 request to any member would stop all that run 3.6.
  for (const { name, server } of cluster.up)
    if (await v2KeysOn(member.api.at(server))) throw wait(`${name} still serves the v2 API`);
}

async function upgrade(context: Etcd, member: LocalMember, source: Source): Promise<void> {
  const { host } = context;
  const before = noteInstalled(host);
  if (source.series === "3.5") await preventFalseRemovals(host, member);
  // The member serves during the download, and snapd does not start a service again that is disabled.
  await systemctl(host, "disable", UNIT);
  try {
    if (source.series === "3.6" && !(await clearV2Log(host, member)))
      throw blocked(
        "Not moving from etcd 3.5 to 3.6: the v2 store holds keys. To drop them, take a snapshot and restore it",
      );
    await source.install();
    await pauseEtcd(host);
    if (canRestore(host)) return;
    if (before) await revertKeepingData(context, before);
    throw blocked(lacksEtcdutl(source.version));
  } finally {
    await enableEtcd(host);
  }
}

async function enableEtcd(host: Host): Promise<void> {
  await enableUnit(host, UNIT);
  await resumeEtcd(host);
}

function noteInstalled(host: Host): Note | undefined {
  const [snap, series] = [noteSnap(host, SNAP.name), installedSeries(host)];
  return snap && series ? { ...snap, series } : undefined;
}

async function goBack(context: Etcd, note: Note): Promise<void> {
  const { host, model } = context;
  if (!(await canOpenData(context, note.series))) {
    const cause = `etcd ${installedSeries(host)} has not come up, and is not reverted, since the cluster may have left ${note.series}`;
    const look = `juju exec --unit ${model.unit.name} -- journalctl --lines=50 --unit=${UNIT}`;
    throw blocked(`${cause}: ${await lastWords(host, UNIT)}`, { code: "not-reverted", subject: "snap", look });
  }
  await revertKeepingData(context, note);
  await enableEtcd(host);
}

/** An earlier series can until the cluster has agreed on a later one, which only a member that is up can rule out. */
async function canOpenData({ host, relations }: Etcd, series: string): Promise<boolean> {
  if (compareVersions(series, installedSeries(host) ?? series) >= 0) return true;
  const api = localMember(host)?.api;
  const agreed: string[] = [];
  for (const server of await relations.cluster.knownServers()) {
    const versions = await api?.at(server).versions();
    if (versions) agreed.push(seriesOf(versions.etcdcluster));
  }
  return agreed.length > 0 && agreed.every((each) => each === series);
}

/**
 * snapd would go back to the data as the old revision left it, and a member that forgets what it has voted for or
 * acknowledged can lose the cluster's writes. So that revision is first given the newest, which is safe to repeat.
 */
async function revertKeepingData(context: Etcd, note: Note): Promise<void> {
  const { host } = context;
  const dataDir = findData(host, readConfig(host));
  if (dataDir?.startsWith(DEFAULT_DATA) && noteSnap(host, SNAP.name)?.revision !== note.revision) {
    const stale = dataDir.replace(DEFAULT_DATA, `${SNAP_HOME}/${note.revision}`);
    host.files.remove(`${stale}/newest`);
    await requireRoom(host, `${dataDir}/member`, stale);
    await pauseEtcd(host);
    await copyInto(host, `${dataDir}/member`, stale, "newest");
    setDataAside(context, stale);
    host.files.rename(`${stale}/newest`, `${stale}/member`);
  }
  await revertSnap(host, note);
}
