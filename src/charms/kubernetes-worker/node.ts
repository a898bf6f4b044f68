import * as v from "valibot";
import { ownAddresses, unitRecord } from "../../juju/index.ts";
import { configuredFlag } from "../../kubernetes/component.ts";
import { defineNode } from "../../kubernetes/node/node.ts";
import { selectPodNetwork } from "../../kubernetes/node/pod-network.ts";
import type { Taint } from "../../kubernetes/node/syntax.ts";
import {
  accessAs,
  chooseCredentials,
  connectAsAdmin,
  connectAsKubelet,
  nameNode,
  obtainCertificates,
  requestCredentials,
  shareKubeconfig,
} from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { FAILOVER_SERVER, retireFailover } from "./failover/service.ts";
import { installSnaps, readOrder, turns } from "./rollout.ts";

const taints = v.array(v.object({ key: v.string(), value: v.optional(v.string()), effect: v.string() }));

/**
 * What the kubelet registers with, so that no pod lands before the Node is tainted. They are fixed once it has been
 * started, since a change would restart it to no purpose.
 */
export function firstTaints({ host, model, options }: Worker): readonly Taint[] {
  const record = unitRecord({ host, model }, "first-taints", taints);
  if (!configuredFlag(host, "kubelet", "kubeconfig")) record.write(options.taints);
  return record.read() ?? [];
}

export const { runKubelet, runProxy, labelNode, nodeSteps, nodeActions } = defineNode<Worker>({
  turns,
  name: nameNode,
  snaps: installSnaps,
  order: readOrder,
  progress: {
    read: ({ relations }) => relations["kube-control"].progress(),
    write: ({ relations }, progress) => relations["kube-control"].report(progress),
  },
  restoration: async ({ need }) => (await need(requestCredentials)).facts.restoration,
  async kubelet(context) {
    const { model, need } = context;
    await need(installSnaps);
    const access = await accessAs(context, "kubelet");
    const { dnsDomain, dnsAddress, hasCloudProvider } = (await need(requestCredentials)).facts;
    const { ips } = await ownAddresses(model, "kube-control");
    return { hasCloudProvider, access, ips, dnsDomain, dnsAddress, taints: await need(firstTaints) };
  },
  proxyAccess: (context) => accessAs(context, "proxy"),
  podNetwork: async (context) => selectPodNetwork(context, (await context.need(requestCredentials)).facts.defaultCni),
  // So the unit is not active until the kubelet's own token has worked.
  client: connectAsKubelet,
  admin: connectAsAdmin,
  clusterName: async ({ need }) => (await need(requestCredentials)).facts.name,
  isControlPlane: false,
});

/** Once everything runs on the new credentials, what the old ones needed can go. */
export async function confirmCredentials({ relations, need }: Worker): Promise<void> {
  for (const user of [shareKubeconfig, runProxy]) await need(user);
  const { server, tokens } = await need(chooseCredentials);
  await relations["kube-control"].confirm(tokens);
  if (server !== FAILOVER_SERVER) await need(retireFailover);
}

/** Tells a CA that is being rotated that every daemon and kubeconfig has what it sent. These steps need the failover proxy's. */
export async function confirmTrust({ relations, need, want }: Worker): Promise<void> {
  await want(obtainCertificates);
  await relations.certificates.confirm(async () => {
    for (const user of [shareKubeconfig, runKubelet, runProxy]) await need(user);
  });
}
