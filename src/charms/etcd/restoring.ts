/**
 * A restore or a recovery replaces the cluster with a new one, of one member, which the others then join. The action only
 * prepares the data and writes an order; from there on, any hook of that unit finishes the work, whoever leads by then.
 */
import * as v from "valibot";
import { DurableRecord, Unmet, waiting } from "../../juju/index.ts";
import { EtcdError, tolerate } from "./api.ts";
import { type Seat, writeConfig } from "./config.ts";
import { apiOf, localMember, runEtcd, stopEtcd } from "./daemon.ts";
import { setDataAside } from "./data.ts";
import { stagedData } from "./database.ts";
import type { Etcd } from "./declarations.ts";
import type { Charter } from "./peers.ts";
import { insist } from "./retry.ts";
import { describeSeat } from "./seat.ts";

const order = v.object({ replaces: v.string(), token: v.string(), dataDir: v.string() });

export const restoreOrder = (context: Etcd) =>
  new DurableRecord(context, { name: "restore", holds: "a restore that is under way", schema: order });

/** The charter of the cluster that has replaced this one, or else this one's. */
export async function followRestoration(context: Etcd, charter: Charter): Promise<Charter> {
  const { model, relations } = context;
  const own = await carryOutOrder(context, charter);
  await relations.cluster.announceRestoration(own);
  if (!(await model.unit.isLeader())) {
    if (own) throw waiting("Waiting for the leader to record the restored cluster");
    return charter;
  }

  const units = [{ unit: model.unit.name, restoration: own }, ...(await relations.cluster.peers())];
  const { unit, restoration } = units.find(({ restoration }) => restoration?.replaces === charter.token) ?? {};
  if (!restoration) return charter;
  const successor = { ...charter, token: restoration.token, founder: unit, clusterId: restoration.clusterId };
  await relations.cluster.setCharter(successor);
  return successor;
}

/** Resolves to the cluster that this unit has started in place of the charter's, if it has an order to. */
export async function carryOutOrder(context: Etcd, charter: Charter) {
  const { host } = context;
  const record = restoreOrder(context);
  const { replaces, token, dataDir } = record.read() ?? {};
  // The order stays until a later hook sees that Juju has committed the new charter.
  if (replaces !== charter.token || !token || !dataDir) return void record.remove();

  const seat = await describeSeat(context, token, dataDir);
  if (host.files.stat(stagedData(seat))) {
    await dismissOthers(context);
    await installStagedData(context, seat);
  }
  if (!(await runEtcd(host, seat))) throw waiting("Waiting for the restored member to start");
  const { header } = await insist(host.clock, "hear from etcd", () => apiOf(host, seat).status());
  return { replaces, token, clusterId: header.cluster_id };
}

/** Safe to repeat from any point: the staged data is the last thing to move. */
export async function installStagedData(context: Etcd, seat: Seat): Promise<void> {
  const { host } = context;
  await stopEtcd(host);
  setDataAside(context, seat.dataDir);
  writeConfig(host, seat);
  host.files.rename(stagedData(seat), `${seat.dataDir}/member`);
}

/** Keeps the old cluster from serving until its units hear of the new one. A cluster without a quorum serves nobody. */
async function dismissOthers({ host, log }: Etcd): Promise<void> {
  const api = localMember(host)?.api;
  if (!api || !(await api.hasQuorum())) return;
  await insist(host.clock, "stop the old cluster", async () => {
    const { header, leader } = await api.status();
    const others = (await api.members()).filter(({ ID }) => ID !== header.member_id);
    // etcd's leader goes last, to spare elections. A removal that is refused may be allowed after another.
    for (const { ID } of others.sort((a, b) => Number(a.ID === leader) - Number(b.ID === leader))) {
      await api.remove(ID).catch(tolerate);
    }
    if ((await api.members()).length > 1) throw new EtcdError("it keeps some of its members");
  }).catch((problem) => {
    if (!(problem instanceof Unmet)) throw problem;
    log.warn(`The old cluster serves until its units hear of the restore. ${problem.message}`);
  });
}
