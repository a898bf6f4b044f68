import { ownAddresses } from "../../juju/index.ts";
import { KubeClient } from "../../kubernetes/client.ts";
import { component } from "../../kubernetes/component.ts";
import { kubeletSettings, proxySettings } from "../../kubernetes/node/daemons.ts";
import { selectPodNetwork } from "../../kubernetes/node/pod-network.ts";
import { awaitNode, ensureLabels } from "../../kubernetes/node/registration.ts";
import { ensureSnaps, NODE_SNAPS } from "../../kubernetes/snaps.ts";
import { chooseCredentials, connectAsClient, requestCredentials, shareKubeconfig } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { FAILOVER_SERVER, retireFailover } from "./failover/service.ts";
import { firstTaints } from "./first-taints.ts";
import { nameNode } from "./identity.ts";
import { turns } from "./rollout.ts";

export const SNAPS = { snaps: NODE_SNAPS, turns };

export const installSnaps = (context: Worker): Promise<void> => ensureSnaps(context, SNAPS);

const kubelet = component<Worker>({
  name: "kubelet",
  turns,
  async settings(context) {
    const { model, need } = context;
    await need(installSnaps);
    const { server, ca, tokens } = await need(chooseCredentials);
    const { dnsDomain, dnsAddress, hasCloudProvider } = (await need(requestCredentials)).facts;
    const { ips } = await ownAddresses(model, "kube-control");
    const access = { server, ca, token: tokens.kubelet };
    const [name, taints] = [await need(nameNode), await need(firstTaints)];
    return kubeletSettings(context, { name, hasCloudProvider, access, ips, dnsDomain, dnsAddress, taints });
  },
});

/** The unit is not active until this has seen its Node, with the kubelet's own token. */
export async function runKubelet(context: Worker): Promise<void> {
  const { host, need } = context;
  await need(kubelet);
  const { server, ca, tokens } = await need(chooseCredentials);
  await awaitNode(context, new KubeClient(host, { server, ca, token: tokens.kubelet }), await need(nameNode));
}

export const runProxy = component<Worker>({
  name: "kube-proxy",
  turns,
  async settings(context) {
    const { need } = context;
    const network = await selectPodNetwork(context, (await need(requestCredentials)).facts.defaultCni);
    // kube-proxy learns its address and IP family from the Node.
    await need(runKubelet);
    const { server, ca, tokens } = await need(chooseCredentials);
    return proxySettings(context, await need(nameNode), { server, ca, token: tokens.proxy }, network);
  },
});

export async function labelNode(context: Worker): Promise<void> {
  await context.need(runKubelet);
  await ensureLabels(context, await context.need(connectAsClient), await context.need(nameNode));
}

/** Once everything runs on the new credentials, what the old ones needed can go. */
export async function confirmCredentials({ relations, need }: Worker): Promise<void> {
  for (const user of [shareKubeconfig, runProxy]) await need(user);
  const { server, tokens } = await need(chooseCredentials);
  await relations["kube-control"].confirm(tokens);
  if (server !== FAILOVER_SERVER) await need(retireFailover);
}
