import type { PodNetwork } from "../../../interfaces/kubernetes-cni.ts";
import { component } from "../../../kubernetes/component.ts";
import { kubeletSettings, proxySettings } from "../../../kubernetes/node/daemons.ts";
import { drainActions } from "../../../kubernetes/node/draining.ts";
import { selectPodNetwork } from "../../../kubernetes/node/pod-network.ts";
import { awaitNode, ensureLabels } from "../../../kubernetes/node/registration.ts";
import { findClusterDns } from "../addons/dns.ts";
import { grantRights } from "../api-server/rbac.ts";
import { runApiServer } from "../api-server/server.ts";
import { findOwnAddresses } from "../cluster/addresses.ts";
import { hasCloudProvider, nameNode } from "../cluster/cloud.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { writeKubeconfigs } from "../kubeconfigs.ts";
import { turns } from "../rollout/turns.ts";

export function choosePodNetwork(context: ControlPlane): Promise<PodNetwork | undefined> {
  return selectPodNetwork(context, context.options["default-cni"]);
}

const kubelet = component<ControlPlane>({
  name: "kubelet",
  turns,
  async settings(context) {
    const { options, need } = context;
    const dns = await need(findClusterDns);
    return kubeletSettings(context, {
      name: await need(nameNode),
      hasCloudProvider: await need(hasCloudProvider),
      access: (await need(obtainOwnAccess)).kubelet,
      ips: (await need(findOwnAddresses)).ips,
      dnsDomain: dns.domain,
      dnsAddress: dns.address,
      taints: options["register-with-taints"],
    });
  },
});

export async function runKubelet(context: ControlPlane): Promise<void> {
  const { need } = context;
  await need(kubelet);
  await awaitNode(context, await need(runApiServer), await need(nameNode));
}

export const runProxy = component<ControlPlane>({
  name: "kube-proxy",
  turns,
  async settings(context) {
    const { need } = context;
    const network = await need(choosePodNetwork);
    await need(runKubelet);
    await need(grantRights);
    return proxySettings(context, await need(nameNode), (await need(obtainOwnAccess)).proxy, network);
  },
});

export async function labelNode(context: ControlPlane): Promise<void> {
  await context.need(runKubelet);
  await ensureLabels(context, await context.need(runApiServer), await context.need(nameNode));
}

export const { drain, uncordon } = drainActions(async ({ need }: ControlPlane) => {
  await need(writeKubeconfigs);
  return need(nameNode);
});
