import { readProgress } from "../../interfaces/kube-control/index.ts";
import type { PodNetwork } from "../../interfaces/kubernetes-cni.ts";
import { defineNode } from "../../kubernetes/node/node.ts";
import { selectPodNetwork } from "../../kubernetes/node/pod-network.ts";
import { formatLabels, formatTaint } from "../../kubernetes/node/syntax.ts";
import { findClusterDns } from "./addons/dns.ts";
import { grantRights } from "./api-server/bootstrap.ts";
import { internalEndpoints } from "./api-server/endpoints.ts";
import { runApiServer } from "./api-server/server.ts";
import { findOwnAddresses, hasCloudProvider, nameNode } from "./cluster/addresses.ts";
import { keepClusterSecret } from "./cluster/secret.ts";
import { obtainOwnAccess } from "./credentials/own.ts";
import { awaitRestoredTokens } from "./credentials/restoration.ts";
import type { ControlPlane } from "./declarations.ts";
import { ownOrder } from "./rollout/campaign.ts";
import { installSnaps } from "./rollout/snaps.ts";
import { awaitOtherApiServer, turns } from "./rollout/turns.ts";

export function choosePodNetwork(context: ControlPlane): Promise<PodNetwork | undefined> {
  return selectPodNetwork(context, context.options["default-cni"]);
}

export const { runKubelet, runProxy, nodeSteps, nodeActions } = defineNode<ControlPlane>({
  turns,
  name: nameNode,
  snaps: installSnaps,
  order: ownOrder,
  rebootGate: awaitOtherApiServer,
  progress: {
    read: async ({ relations }) => readProgress((await relations.peer.self()).data),
    write: ({ relations }, progress) => relations.peer.announce({ "progress.v1": JSON.stringify(progress) }),
  },
  restoration: awaitRestoredTokens,
  async kubelet({ options, need }) {
    const dns = await need(findClusterDns);
    return {
      hasCloudProvider: await need(hasCloudProvider),
      access: (await need(obtainOwnAccess)).kubelet,
      ips: (await need(findOwnAddresses)).ips,
      dnsDomain: dns.domain,
      dnsAddress: dns.address,
      taints: options["register-with-taints"],
    };
  },
  async proxyAccess({ need }) {
    await need(grantRights);
    return (await need(obtainOwnAccess)).proxy;
  },
  podNetwork: choosePodNetwork,
  client: runApiServer,
  admin: runApiServer,
  clusterName: async ({ need }) => (await need(keepClusterSecret)).name,
  isControlPlane: true,
});

export async function publishClusterFacts({ options, relations, need }: ControlPlane): Promise<void> {
  const dns = await need(findClusterDns);
  await relations["kube-control"].publishFacts({
    name: (await need(keepClusterSecret)).name,
    apiServers: await need(internalEndpoints),
    dnsDomain: dns.domain,
    dnsAddress: dns.address,
    dnsPort: dns.port,
    imageRegistry: options["image-registry"],
    defaultCni: options["default-cni"],
    hasCloudProvider: await need(hasCloudProvider),
    restoration: await need(awaitRestoredTokens),
    labels: formatLabels(options.labels),
    taints: options["register-with-taints"].map(formatTaint),
  });
}
