import { defineAction } from "../../juju/index.ts";
import type { ApiAccess } from "../../kubernetes/client.ts";
import { ensureLoginKubeconfigs, kubeconfig } from "../../kubernetes/kubeconfig.ts";
import { briefSubordinates } from "../../kubernetes/node/pod-network.ts";
import { ensureHomeFile } from "../../machine/files.ts";
import { UBUNTU_HOME } from "../../machine/paths.ts";
import { toYaml } from "../../machine/yaml.ts";
import { externalEndpoint } from "./api-server/endpoints.ts";
import { serviceNetworks } from "./cluster/networks.ts";
import { obtainOwnAccess } from "./credentials/own.ts";
import type { ControlPlane } from "./declarations.ts";
import { ADMIN_KUBECONFIG_NAME } from "./paths.ts";

export async function writeKubeconfigs(context: ControlPlane): Promise<void> {
  const { host, options, need } = context;
  ensureLoginKubeconfigs(host.files, "admin", (await need(obtainOwnAccess)).admin);
  await briefSubordinates(context, options["image-registry"], (await need(serviceNetworks)).current);
}

export async function writeAdminKubeconfig({ host, need }: ControlPlane): Promise<ApiAccess> {
  const access = { ...(await need(obtainOwnAccess)).admin, server: await need(externalEndpoint) };
  ensureHomeFile(host.files, UBUNTU_HOME, ADMIN_KUBECONFIG_NAME, toYaml(kubeconfig("admin", access)));
  return access;
}

export const getKubeconfig = defineAction({
  description: "Return, as JSON, a kubeconfig with admin rights that names the cluster's public endpoint.",
  async run({ need }: ControlPlane) {
    return { kubeconfig: JSON.stringify(kubeconfig("admin", await need(writeAdminKubeconfig))) };
  },
});
