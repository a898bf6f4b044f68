import type { V1Node } from "@kubernetes/client-node";
import { isSameUnit } from "../../juju/model/names.ts";
import { retireDaemon } from "../../machine/daemon.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { UBUNTU_HOME } from "../../machine/paths.ts";
import { type ApiAccess, KubeClient, onRefusal } from "../client.ts";
import { configuredFlag, unitOf } from "../component.ts";
import { readKubeconfig } from "../kubeconfig.ts";
import { KUBELET_KUBECONFIG, PROXY_KUBECONFIG, ROOT_KUBECONFIG, TLS } from "../paths.ts";
import { EXTRA_FILES } from "../settings/files.ts";
import { isUnit } from "../tokens/token.ts";
import { deleteNode, removeNodes } from "./draining.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";

/**
 * Drains this unit's Node before its kubelet is stopped and, with admin rights, deletes it. It cannot tell whether a leader
 * is doing the same, and need not. The relations are gone by now, so it goes by the kubeconfigs on disk.
 */
export async function vacateNode(context: NodeContext): Promise<void> {
  const { host, model, log } = context;
  const name = configuredFlag(host, "kubelet", "hostname-override");
  const [kubelet, client] = [KUBELET_KUBECONFIG, ROOT_KUBECONFIG].map((path) => readAccess(context, path));
  if (!name || !kubelet || !client || isAnothers(kubelet.token, model.unit.name)) return;

  // The name is this unit's for as long as its kubelet's token works. After that, another may have taken it.
  const api = new KubeClient(host, kubelet);
  if (!(await api.isAccepted())) {
    log.info(`Leaving Node ${name} to the control plane, which is away or has already dismissed this unit`);
    return;
  }
  const node = await api.get<V1Node>(nodePath(name));
  await removeNodes(context, api, node ? [node] : [], async (drained) => {
    const refusal = await deleteNode(context, new KubeClient(host, client), drained).catch(onRefusal);
    if (refusal) log.info(`Leaving Node ${name} for the control plane to delete`);
  });
}

/** Whether another unit on this machine has written the kubeconfig. */
function isAnothers(token: string, unit: string): boolean {
  const [owner = ""] = token.split("::");
  return isUnit(owner) && !isSameUnit(owner, unit);
}

function readAccess(context: NodeContext, path: string): ApiAccess | undefined {
  const file = readKubeconfig(context, path);
  return file?.server && file.ca ? { ...file, server: file.server } : undefined;
}

/** The machine may outlive the unit, so it keeps no daemon and no credential. The leader deletes the Node. */
export async function retireNode({ host }: NodeContext): Promise<void> {
  for (const name of ["kubelet", "kube-proxy"]) await retireDaemon(host, unitOf(name));
  const logins = [ROOT_KUBECONFIG, `${UBUNTU_HOME}/.kube/config`];
  ensureAbsent(
    host.files,
    KUBELET_KUBECONFIG,
    PROXY_KUBECONFIG,
    TLS.server.key,
    TLS.client.key,
    EXTRA_FILES,
    ...logins,
  );
}
