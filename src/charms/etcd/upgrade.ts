/** Moves a running member to another snap. etcd goes up one series at a time, and never down once all members are up. */
import * as v from "valibot";
import { blocked, waiting } from "../../juju/index.ts";
import { SetupError } from "../../machine/command.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { some } from "../../machine/messages.ts";
import { poll } from "../../machine/poll.ts";
import { StoredRecord } from "../../machine/record.ts";
import { installedSnap, installSnap, LOCAL } from "../../machine/snaps.ts";
import { enableUnit, lastWords, systemctl } from "../../machine/systemd.ts";
import { readHttpsUrls, type Server } from "../../net/url.ts";
import { ELECTION_MS, requireQuorum, tolerate, versionsOf } from "./api.ts";
import { type LocalMember, localMember } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { canRestore, hasEtcdutl, lacksEtcdutl } from "./etcdctl.ts";
import { hasFalseRemovals, preventFalseRemovals } from "./false-removals.ts";
import { UNIT } from "./paths.ts";
import { currentCharter } from "./python/settings.ts";
import { compareVersions, installedSeries, oldestOf, SNAP, seriesAfter, seriesOf } from "./series.ts";
import { requireUsable, type Source } from "./source.ts";
import { inTurn, myTurn } from "./turns.ts";
import { clearV2Log, v2KeysOn } from "./v2-store.ts";

/** What etcd's guide asks for. Earlier ones can hand 3.6 a wrong member list, and do not check their log for it. */
const LAST_STOP_BEFORE_3_6 = "3.5.32";
const START_MS = 90_000;

interface RunningVersion {
  readonly ID: string;
  readonly name: string;
  readonly server: Server;
  readonly version: string;
  /** The series whose rules it has agreed to keep. */
  readonly agreed: string;
}

interface Cluster {
  readonly series: string;
  readonly up: readonly RunningVersion[];
  readonly down: readonly string[];
}

/** What only a restart could find out is kept, so that each hook does not cost another. */
const refusalOf = ({ host, model }: Etcd) =>
  new StoredRecord(
    host.files,
    `${model.stateDir}/refused-upgrade.json`,
    1,
    v.object({ attempt: v.string(), reason: v.string() }),
  );

export async function followSource(context: Etcd, source: Source | undefined): Promise<void> {
  const { host } = context;
  if (!source || source.isInstalled) return refusalOf(context).remove();
  if (source.series === installedSeries(host)) return inTurn(context, source.install);

  await requireUsable(context, source);
  const member = localMember(host);
  if (!member || member.config.isPythons)
    throw waiting(`Waiting to take the member over before moving to ${source.name}`);
  if (await isRetreat(context, member, source)) return source.install();
  const cluster = await surveyCluster(context, member, source);
  // An upgrade that some member has yet to make can be called off.
  if (source.series === cluster.series) return inTurn(context, source.install);

  await requireReady(context, member, cluster, source);
  await upgrade(context, member, source);
}

/** Whether this member has never come up on its snap, and is asked back to the series that it last served on. */
async function isRetreat({ host, relations }: Etcd, { identity, config }: LocalMember, { series }: Source) {
  if ((await relations.cluster.self()).series !== series) return false;
  return !(await versionsOf(host, identity, config.localServer));
}

async function surveyCluster({ host, relations }: Etcd, { identity, config }: LocalMember, { series }: Source) {
  const servers = [config.localServer, ...(await relations.cluster.knownServers())];
  const { clusterId } = (await relations.cluster.charter()) ?? {};
  async function survey(): Promise<Cluster | undefined> {
    const up: RunningVersion[] = [];
    const down: string[] = [];
    for (const { ID, name, clientURLs } of await (await requireQuorum(host, identity, servers, clusterId)).members()) {
      const [server] = readHttpsUrls(clientURLs);
      const { etcdserver: version, etcdcluster = "" } = (server && (await versionsOf(host, identity, server))) ?? {};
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

  const keys = (await v2KeysOn(host, member.identity, member.config.localServer)) ?? [];
  if (keys.length > 0) throw refuse(`that ends the v2 API, which still holds ${some(keys)}. Delete its keys first`);
  if (source.series !== "3.6") return;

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
    if (await v2KeysOn(host, member.identity, server)) throw wait(`${name} still serves the v2 API`);
}

async function upgrade(context: Etcd, member: LocalMember, source: Source): Promise<void> {
  const { host, need } = context;
  const record = refusalOf(context);
  const attempt = fingerprint(source.name, source.version, member.config.token);
  if (record.read()?.attempt !== attempt) {
    await inTurn(context, async () => {
      const reason = await replaceSnap(context, member, source);
      if (reason) record.write({ attempt, reason });
      else record.remove();
      if (!(await poll(host.clock, START_MS, () => member.api.hasQuorum())))
        throw new SetupError(`etcd did not come up for the move to ${source.name}: ${await lastWords(host, UNIT)}`);
    });
  }
  const { reason } = record.read() ?? {};
  if (!reason) return;
  (await need(myTurn)).halt();
  throw blocked(reason);
}

/** Resolves to the reason if it finds, before the new etcd has opened the data, that it has to stay on the old. */
async function replaceSnap({ host }: Etcd, member: LocalMember, source: Source): Promise<string | undefined> {
  const { channel = LOCAL } = installedSnap(host, SNAP.name) ?? {};
  const wayBack = channel.startsWith(LOCAL) ? `${installedSeries(host)}/stable` : channel;
  if (source.series === "3.5") await preventFalseRemovals(host, member);
  // The member serves during the download, and snapd does not start a service again that is disabled.
  await systemctl(host, "disable", UNIT);
  try {
    if (source.series === "3.6" && !(await clearV2Log(host, member)))
      return "Not moving from etcd 3.5 to 3.6: the v2 store holds keys. To drop them, take a snapshot and restore it";
    await source.install();
    await systemctl(host, "stop", UNIT);
    if (canRestore(host)) return undefined;
    await installSnap(host, SNAP, wayBack);
    return lacksEtcdutl(source.version);
  } finally {
    await enableUnit(host, UNIT);
    await systemctl(host, "start", UNIT);
  }
}
