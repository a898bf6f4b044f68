import { extname } from "node:path";
import type { PodNetwork } from "../../interfaces/kubernetes-cni.ts";
import { ensureAbsent, ensureLink } from "../../machine/files.ts";
import type { Cidr } from "../../net/cidr.ts";
import type { NodeContext } from "./options.ts";

const CNI_CONFIGS = "/etc/cni/net.d";

/** The runtime uses the first file in the directory. */
const DEFAULT_LINK = "01-default";

/** Call it once root has its kubeconfig. */
export async function briefSubordinates(
  { relations }: NodeContext,
  imageRegistry: string,
  serviceCidrs?: readonly Cidr[],
): Promise<void> {
  await relations["container-runtime"].publishSandboxImage(`${imageRegistry}/pause:3.9`);
  await relations.cni.publish({ imageRegistry, serviceCidrs });
}

/** Makes one plugin the runtime's default. Resolves to undefined if the operator brings a pod network of their own. */
export async function selectPodNetwork(
  { host, options, relations }: NodeContext,
  preferred: string,
): Promise<PodNetwork | undefined> {
  const isUnmanaged = options["ignore-missing-cni"] && !(await relations.cni.isRelated());
  const network = isUnmanaged ? undefined : await relations.cni.defaultNetwork(preferred);
  const link = network && DEFAULT_LINK + extname(network.configFile);
  for (const name of host.files.list(CNI_CONFIGS)) {
    if (name.startsWith(`${DEFAULT_LINK}.`) && name !== link) ensureAbsent(host.files, `${CNI_CONFIGS}/${name}`);
  }
  if (network && link !== network.configFile) ensureLink(host.files, network.configFile, `${CNI_CONFIGS}/${link}`);
  return network;
}
