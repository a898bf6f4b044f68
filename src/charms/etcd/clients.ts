import { active, waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { readHttpsUrls } from "../../net/url.ts";
import { ELECTION_MS, EtcdApi } from "./api.ts";
import type { Etcd } from "./declarations.ts";
import { agreeOnCluster } from "./founding.ts";
import { CLIENT_PORT, identify, LOCAL_SERVER, obtainCertificates } from "./identity.ts";
import { runMember } from "./member.ts";
import { insist } from "./retry.ts";

/** Tells clients where the voting members are. The list comes from etcd, which knows better than any one unit. */
export async function serveClients({ host, model, relations, need, report }: Etcd): Promise<void> {
  const { header, version } = await need(runMember);
  if (!(await need(agreeOnCluster)).clusterId) throw waiting("Waiting for the leader to record the cluster");
  const identity = await need(obtainCertificates);
  const { peerUrl } = await need(identify);
  const local = new EtcdApi(host, identity, LOCAL_SERVER);
  if (!(await poll(host.clock, ELECTION_MS, () => local.hasQuorum()))) {
    throw waiting("No quorum: most members are down or out of reach");
  }

  const voters = await insist(host.clock, "update the member list", async () => {
    const members = await local.members();
    const hasMoved = members.some(({ ID, peerURLs }) => ID === header.member_id && !peerURLs.includes(peerUrl));
    if (hasMoved) await local.setPeerUrl(header.member_id, peerUrl);
    return members.filter(({ isLearner }) => !isLearner);
  });
  const servers = readHttpsUrls(voters.flatMap(({ clientURLs }) => clientURLs));
  await relations.db.publish({ servers, ca: identity.ca, client: identity.client }, version);
  if (await model.unit.isLeader()) await relations.cluster.setServers(servers);
  await model.unit.setPorts([CLIENT_PORT]);
  report(active(`Healthy with ${voters.length} known peer${voters.length === 1 ? "" : "s"}`));
}
