import type { NodeTokens, Offer, Rights } from "../../interfaces/kube-control/index.ts";
import { ownAddresses, waiting } from "../../juju/index.ts";
import { type ApiAccess, KubeClient } from "../../kubernetes/client.ts";
import { ensureLoginKubeconfigs } from "../../kubernetes/kubeconfig.ts";
import {
  chooseNodeName,
  hostNames,
  MONITORS_GROUP,
  monitorOfNode,
  NODES_GROUP,
  userOfNode,
} from "../../kubernetes/node/name.ts";
import { briefSubordinates } from "../../kubernetes/node/pod-network.ts";
import { CDK, KUBELET_KUBECONFIG } from "../../kubernetes/paths.ts";
import { poll } from "../../machine/poll.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";
import type { Worker } from "./declarations.ts";
import { FAILOVER_SERVER, failoverTo } from "./failover/service.ts";

/** A Python control plane lists its tokens once a minute, its API server remembers a refusal for another, and no hook follows. */
const PYTHON_LEARNS_MS = 130_000;

export interface Credentials {
  readonly server: Server;
  readonly ca: string;
  readonly tokens: NodeTokens;
}

export function nameNode(context: Worker): Promise<string> {
  return chooseNodeName(context, () => context.relations["kube-control"].hasCloudProvider());
}

/** It has no client pair, and does not name loopback, which is where a failover proxy's clients expect the API server. */
export async function obtainCertificates({ model, options, relations, need, report }: Worker): Promise<Identity> {
  const addresses = await ownAddresses(model, "kube-control");
  const own: string[] = [...(await need(hostNames)), ...addresses.all];
  const shared = options.extra_sans.filter((name) => !own.includes(name));
  const request = { role: "node", commonName: addresses.public, sans: [...own, ...shared], shared } as const;
  return relations.certificates.install(request, CDK, report);
}

export async function requestCredentials({ relations, need }: Worker): Promise<Offer> {
  return relations["kube-control"].obtain(userOfNode(await need(nameNode)), NODES_GROUP);
}

const runFailover = failoverTo(async ({ need }) => {
  const { facts, tokens } = await need(requestCredentials);
  return { servers: facts.apiServers, ca: (await need(obtainCertificates)).ca, token: tokens[0].kubelet };
});

/** Settles on one way to the API and one set of tokens. Only copies that disagree are tried out. */
export async function chooseCredentials({ host, need }: Worker): Promise<Credentials> {
  const { ca } = await need(obtainCertificates);
  const { facts, tokens: copies, isFromLeader } = await need(requestCredentials);
  if (isFromLeader && facts.apiServers.length > 1) {
    await need(runFailover);
    return { server: FAILOVER_SERVER, ca, tokens: copies[0] };
  }

  const candidates = facts.apiServers.flatMap((server) => copies.map((tokens) => ({ server, ca, tokens })));
  const inUse = host.files.read(KUBELET_KUBECONFIG)?.split(/\s+/) ?? [];
  const [only] = candidates.length === 1 ? candidates : [];
  if (only) {
    const token = only.tokens.kubelet;
    const isKnown = () => new KubeClient(host, { ...only, token }).isAccepted();
    if (!isFromLeader && !inUse.includes(token)) await poll(host.clock, PYTHON_LEARNS_MS, isKnown);
    return only;
  }

  // What is in use goes first, so that nothing restarts while it works.
  const isInUse = ({ server }: Credentials) => Number(inUse.includes(httpsUrl(server)));
  for (const candidate of candidates.sort((a, b) => isInUse(b) - isInUse(a))) {
    const checks = Object.values(candidate.tokens).map((token) =>
      new KubeClient(host, { ...candidate, token }).isAccepted(),
    );
    if ((await Promise.all(checks)).every(Boolean)) return candidate;
  }
  throw waiting("Waiting for an API server to accept this unit's tokens", { subject: "issued-tokens" });
}

export async function accessAs({ need }: Worker, role: keyof NodeTokens): Promise<ApiAccess> {
  const { server, ca, tokens } = await need(chooseCredentials);
  return { server, ca, token: tokens[role] };
}

export async function connectAsKubelet(context: Worker): Promise<KubeClient> {
  return new KubeClient(context.host, await accessAs(context, "kubelet"));
}

/** What the control plane allows this application, or undefined if that is everything. */
export async function limitedRights({ need }: Worker): Promise<Rights | undefined> {
  const { rights, tokens: copies } = await need(requestCredentials);
  // Any other copy is a Python leader's.
  const usesFirst = copies.length === 1 || (await need(chooseCredentials)).tokens.client === copies[0].client;
  return usesFirst && !rights?.isAdmin ? rights : undefined;
}

/** Undefined without admin rights. */
export async function connectAsAdmin(context: Worker): Promise<KubeClient | undefined> {
  return (await context.need(limitedRights))
    ? undefined
    : new KubeClient(context.host, await accessAs(context, "client"));
}

export async function shareKubeconfig(context: Worker): Promise<void> {
  ensureLoginKubeconfigs(context.host.files, "root", await accessAs(context, "client"));
  const { facts } = await context.need(requestCredentials);
  await briefSubordinates(context, facts.imageRegistry);
}

export async function obtainMonitoringToken({ host, relations, need }: Worker): Promise<string | undefined> {
  // Only the holder of the node name asks, or two units with one name could each win one relation and both block.
  await need(requestCredentials);
  const accepts = async (token: string) =>
    new KubeClient(host, { ...(await need(chooseCredentials)), token }).isAccepted();
  return relations.tokens.obtain(monitorOfNode(await need(nameNode)), MONITORS_GROUP, accepts);
}
