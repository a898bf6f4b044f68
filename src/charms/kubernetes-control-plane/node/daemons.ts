import type { PodNetwork } from "../../../interfaces/kubernetes-cni.ts";
import { drainActions } from "../../../kubernetes/node/draining.ts";
import { defineNode } from "../../../kubernetes/node/node.ts";
import { selectPodNetwork } from "../../../kubernetes/node/pod-network.ts";
import { findClusterDns } from "../addons/dns.ts";
import { grantRights } from "../api-server/bootstrap.ts";
import { runApiServer } from "../api-server/server.ts";
import { findOwnAddresses } from "../cluster/addresses.ts";
import { hasCloudProvider, nameNode } from "../cluster/cloud.ts";
import { obtainOwnAccess, writeKubeconfigs } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { turns } from "../rollout/turns.ts";

export function choosePodNetwork(context: ControlPlane): Promise<PodNetwork | undefined> {
  return selectPodNetwork(context, context.options["default-cni"]);
}

export const { runKubelet, runProxy, nodeSteps } = defineNode<ControlPlane>({
  turns,
  name: nameNode,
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
  reader: runApiServer,
  admin: runApiServer,
});

export const nodeActions = drainActions(async ({ need }: ControlPlane) => {
  await need(writeKubeconfigs);
  return need(nameNode);
});
