import * as v from "valibot";
import { poll } from "../../machine/poll.ts";
import { StoredRecord } from "../../machine/record.ts";
import { readHttpsUrls } from "../../net/url.ts";
import { ELECTION_MS, isServing, type Member, requireQuorum, tolerate } from "./api.ts";
import type { Etcd } from "./declarations.ts";
import { agreeOnCluster } from "./founding.ts";
import { identify, obtainCertificates, unitOf } from "./identity.ts";
import { insist } from "./retry.ts";

const LEAVING_MS = 10 * 60_000;

/**
 * The leader removes the members whose units are gone. Most leave by themselves, but a forced removal runs no hook.
 * Followers do it in `update-status`: a leader that is leaving runs no steps, and may be unable to go until this is done.
 */
export async function removeDeparted(context: Etcd): Promise<void> {
  const { host, model, relations, need, log, event } = context;
  const isDue = event.name === "update-status" || (await model.unit.isLeader());
  const clusterId = isDue && (await need(agreeOnCluster)).clusterId;
  if (!clusterId) return;
  const identity = await need(obtainCertificates);
  const servers = [(await need(identify)).server, ...(await relations.cluster.knownServers())];

  // The machine that was taken away may have led the cluster.
  const members = await poll(host.clock, ELECTION_MS, () =>
    requireQuorum(host, identity, servers, clusterId)
      .then((api) => api.members())
      .catch(tolerate),
  );
  for (const member of members ?? []) {
    if (!(await isDeparted(context, member)) || (await isLeavingByItself(context, member))) continue;
    // A last voter that is leaving holds the only copy of the data. It goes by itself, once another has joined.
    if (!member.isLearner && members?.filter(({ isLearner }) => !isLearner).length === 1) continue;
    await insist(host.clock, `remove member ${member.name || member.peerURLs}`, async () => {
      const api = await requireQuorum(host, identity, servers, clusterId);
      if ((await api.members()).some(({ ID }) => ID === member.ID)) await api.remove(member.ID);
    });
    log.info(`Removed member ${member.name || member.peerURLs}, whose unit is gone`);
  }
}

/** Removing a member that serves would break its clients' calls, so a unit that still runs hooks gets time to do it gently. */
async function isLeavingByItself({ host, model, need }: Etcd, { ID, name, clientURLs, isLearner }: Member) {
  const [unit, [server]] = [unitOf(model.app.name, name), readHttpsUrls(clientURLs)];
  if (isLearner || !unit || !server || !(await model.goalState()).isDeparting(unit)) return false;
  if (!(await isServing(host, await need(obtainCertificates), server))) return false;

  const record = new StoredRecord(host.files, `${model.stateDir}/leavers.json`, 1, v.record(v.string(), v.number()));
  const now = host.clock.now().getTime();
  const firstSeen: Record<string, number> = { [ID]: now, ...record.read() };
  record.write(firstSeen);
  return now - (firstSeen[ID] ?? now) < LEAVING_MS;
}

export async function isDeparted({ model, relations, need }: Etcd, { name, peerURLs }: Member): Promise<boolean> {
  const self = { unit: model.unit.name, peerUrl: (await need(identify)).peerUrl };
  const present = [self, ...(await relations.cluster.peers())];
  if (name) {
    const unit = unitOf(model.app.name, name);
    if (!unit || present.some((peer) => peer.unit === unit)) return false;
    return (await model.goalStateIfKnown())?.fateOf(unit) === "gone";
  }
  // A member that never started has no name. It is nobody's once every unit has said where it listens, and none there.
  if (present.some(({ peerUrl }) => peerUrl && peerURLs.includes(peerUrl))) return false;
  const goal = await model.goalStateIfKnown();
  return (
    goal?.isDying === false &&
    goal.plannedUnits.every((planned) => present.some(({ unit, peerUrl }) => unit === planned && peerUrl))
  );
}
