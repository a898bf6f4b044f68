import { active, blocked, waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { readHttpsUrls, type Server } from "../../net/url.ts";
import { ELECTION_MS } from "./api.ts";
import type { Etcd } from "./declarations.ts";
import { agreeOnCluster, isFounded } from "./founding.ts";
import { obtainCertificates } from "./identity.ts";
import { runMember } from "./member.ts";
import { isDeparted } from "./pruning.ts";
import { insist } from "./retry.ts";

/** Tells clients where the voting members are. The list comes from etcd, which knows better than any one unit. */
export async function serveClients(context: Etcd): Promise<Server[]> {
  const { host, model, relations, need, report } = context;
  const { header, version, errors, config, api } = await need(runMember);
  if (!isFounded(await need(agreeOnCluster))) throw waiting("Waiting for the leader to record the cluster");
  const { ca, client } = await need(obtainCertificates);
  if (!(await poll(host.clock, ELECTION_MS, () => api.hasQuorum()))) {
    throw waiting("No quorum: most members are down or out of reach");
  }

  const seated = await insist(host.clock, "update the member list", async () => {
    const members = await api.members();
    const hasMoved = members.some(({ ID, peerURLs }) => ID === header.member_id && !peerURLs.includes(config.peerUrl));
    if (hasMoved) await api.setPeerUrl(header.member_id, config.peerUrl);
    return (hasMoved ? await api.members() : members).filter(({ isLearner }) => !isLearner);
  });
  // Clients move away from a member before it leaves.
  const voters = [];
  for (const voter of seated) if (!(await isDeparted(context, voter))) voters.push(voter);
  const servers = readHttpsUrls(voters.flatMap(({ clientURLs }) => clientURLs));
  await relations.db.publish({ servers, ca, client }, version);
  await relations.proxy.publish({ members: voters, ca, client });
  if (await model.unit.isLeader()) await relations.cluster.setServers(servers);
  await model.unit.setPorts([config.server.port]);

  const alarm = /alarm:(\w+)/.exec(errors.join())?.[1];
  if (alarm === "NOSPACE") report(blocked("etcd is out of space: run compact, defrag on each unit, then alarm-disarm"));
  else if (alarm) report(blocked(`etcd has raised the alarm ${alarm}: see the alarm-list action`));
  report(active(`Healthy with ${voters.length} known peer${voters.length === 1 ? "" : "s"}`));
  return servers;
}
