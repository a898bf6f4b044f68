import { retireDaemon } from "../../machine/daemon.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { UBUNTU_HOME } from "../../machine/paths.ts";
import { unitOf } from "../component.ts";
import { KUBELET_KUBECONFIG, PROXY_KUBECONFIG, ROOT_KUBECONFIG, TLS } from "../paths.ts";
import type { NodeContext } from "./options.ts";

/** The machine may outlive the unit, so it keeps no daemon and no credential. The leader deletes the Node. */
export async function retireNode({ host }: NodeContext): Promise<void> {
  for (const name of ["kubelet", "kube-proxy"]) await retireDaemon(host, unitOf(name));
  const logins = [ROOT_KUBECONFIG, `${UBUNTU_HOME}/.kube/config`];
  for (const path of [KUBELET_KUBECONFIG, PROXY_KUBECONFIG, TLS.server.key, TLS.client.key, ...logins])
    ensureAbsent(host.files, path);
}
