import type { V1Service } from "@kubernetes/client-node";
import { formatLabels, formatTaint } from "../../kubernetes/node/syntax.ts";
import { type Address, readAddress } from "../../net/address.ts";
import { recallFromApi } from "./api-server.ts";
import { keepClusterSecret } from "./cluster-secret.ts";
import type { ControlPlane } from "./declarations.ts";
import { internalEndpoints } from "./endpoints.ts";

export function findClusterDns(context: ControlPlane): Promise<Address | undefined> {
  return recallFromApi(context, ["dns"], async (api) => {
    const service = await api.get<V1Service>("/api/v1/namespaces/kube-system/services/kube-dns");
    // A headless Service has the cluster IP "None".
    return service?.spec?.clusterIP === "None" ? undefined : readAddress(service?.spec?.clusterIP);
  });
}

export async function publishClusterFacts({ options, relations, need }: ControlPlane): Promise<void> {
  const dnsAddress = await need(findClusterDns);
  await relations["kube-control"].publishFacts({
    name: (await need(keepClusterSecret)).name,
    apiServers: await need(internalEndpoints),
    dnsDomain: options.dns_domain,
    dnsAddress,
    imageRegistry: options["image-registry"],
    defaultCni: options["default-cni"],
    labels: formatLabels(options.labels),
    taints: options["register-with-taints"].map(formatTaint),
  });
}
