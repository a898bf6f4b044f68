import { insist } from "../../../interfaces/etcd-client.ts";
import { active, waiting } from "../../../juju/index.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { httpsUrl, readHttpsUrl, readHttpsUrls, type Server } from "../../../net/url.ts";
import { agreeOnCluster } from "../cluster/charter.ts";
import { isDeparted } from "../cluster/leaving.ts";
import type { Etcd } from "../declarations.ts";
import { isFounded } from "../peers.ts";
import { takeSafetySnapshot } from "../snapshots/safety.ts";
import { credentialsOn, signOwnPairs } from "../trust/certificates.ts";
import { haveQuorum } from "./health.ts";
import { etcdService, runMember } from "./service.ts";

/** A pod network that has moved is sent there, until it is related to that etcd itself. */
const connectToOtherEtcd = ({ relations }: Etcd) => relations["pod-network"].connection();

/** Tells clients where the voting members are. The list comes from etcd, which knows better than any one unit. */
export async function serveClients(context: Etcd): Promise<Server[]> {
  const { host, model, relations, need } = context;
  const { header, version, config, api } = await need(runMember);
  if (!isFounded(await need(agreeOnCluster))) throw waiting("Waiting for the leader to record the cluster");
  await need(haveQuorum);

  const seated = await insist(host.clock, "update the member list", async () => {
    const members = await api.members();
    const urls = members.flatMap(({ peerURLs }) => peerURLs);
    const [listed] = readHttpsUrls(members.find(({ ID }) => ID === header.member_id)?.peerURLs ?? []);
    // A rollback leaves the wrong port there, and a swap of addresses another spelling of it.
    const isAmiss = listed?.address === readHttpsUrl(config.peerUrl)?.address && !urls.includes(config.peerUrl);
    if (isAmiss) await api.setPeerUrl(header.member_id, config.peerUrl);
    return (isAmiss ? await api.members() : members).filter(({ isLearner }) => !isLearner);
  });
  // Clients move away from a member before it leaves.
  const voters = [];
  for (const voter of seated) if (!(await isDeparted(context, voter))) voters.push(voter);
  const servers = readHttpsUrls(voters.flatMap(({ clientURLs }) => clientURLs));
  await relations.db.publish(version, async (relation) => {
    const move = await relations.cluster.networkMoveOn(relation);
    if (move) return move.isCopied ? context.want(connectToOtherEtcd) : undefined;
    const credentials = await credentialsOn(context, relation);
    return credentials && { ...credentials, servers };
  });
  await relations.proxy.publish(voters, (relation) => credentialsOn(context, relation));
  await relations.cluster.share({ servers: servers.map(httpsUrl).join(",") });
  await model.unit.setPorts([config.server.port]);
  return servers;
}

/** It goes last, so that any advice that leaves the unit active is shown in its place. */
export async function reportHealth({ need, report }: Etcd): Promise<void> {
  const { length } = await need(serveClients);
  report(active(`Healthy with ${length} known peer${length === 1 ? "" : "s"}`));
}

/** The leader takes a snapshot for a client that is about to upgrade. One that fails is tried again in the next hook. */
export async function snapshotForClients(context: Etcd): Promise<void> {
  const { model, relations, need } = context;
  if (!(await model.unit.isLeader())) return;
  const requests = await relations.db.snapshotRequests();
  const mark = requests.length > 0 ? fingerprint(requests).slice(0, 16) : undefined;
  if (mark !== (await relations.cluster.shared())["snapshot-for.v1"]) {
    await need(serveClients);
    if (mark && (await takeSafetySnapshot(context, "upgrade")).problem) return;
    await relations.cluster.share({ "snapshot-for.v1": mark });
  }
  await relations.db.confirmSnapshots();
}

/** Tells the leader that the member runs on the CA as it stands, and has passed that on to its clients. */
export async function confirmTrust({ relations, need }: Etcd): Promise<void> {
  const standing = await need(signOwnPairs);
  await need(etcdService);
  await need(serveClients);
  await relations.cluster.announce({ trust: standing?.mark });
}
