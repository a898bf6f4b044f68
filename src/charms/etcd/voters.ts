/** What the other members mean for one that is about to stop. */
import type { Host } from "../../machine/host.ts";
import { readHttpsUrls, type Server } from "../../net/url.ts";
import { isServing, tolerate } from "./api.ts";
import type { LocalMember } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { holdingWrites } from "./draining.ts";
import { unitOf } from "./identity.ts";

export interface Voters {
  readonly count: number;
  /** The others that serve, less those whose units are known to be leaving, which may stop at any moment. */
  readonly reliable: readonly { readonly id: string; readonly server: Server; readonly peers: readonly Server[] }[];
  /** The ids of the others that serve, and whose units are leaving. */
  readonly leavers: readonly string[];
  readonly keepQuorumAlone: boolean;
}

export async function surveyVoters({ host, model }: Etcd, { api, identity, config }: LocalMember): Promise<Voters> {
  const voters = (await api.members()).filter(({ isLearner }) => !isLearner);
  const goal = await model.goalStateIfKnown();
  const reliable = [];
  const leavers = [];
  for (const { ID, name, clientURLs, peerURLs } of voters) {
    const [unit, [server]] = [unitOf(model.app.name, name), readHttpsUrls(clientURLs)];
    if (name === config.name || !server || !(await isServing(host, identity, server))) continue;
    if (unit && goal && !goal.plannedUnits.includes(unit)) leavers.push(ID);
    else reliable.push({ id: ID, server, peers: readHttpsUrls(peerURLs) });
  }
  return { count: voters.length, reliable, leavers, keepQuorumAlone: reliable.length > voters.length / 2 };
}

/** If this member leads, another takes over while all still serve. Should that fail, the cluster holds an election. */
export async function handOverLeadership(host: Host, { api }: LocalMember, voters: Voters): Promise<void> {
  const [heir, ...others] = voters.reliable;
  const status = await api.status().catch(tolerate);
  if (!heir || !status || status.leader !== status.header.member_id) return;
  const bystanders = others.flatMap(({ peers }) => peers.map(({ address }) => address));
  await holdingWrites(host, bystanders, () => api.transferLeadership(heir.id).catch(tolerate));
}
