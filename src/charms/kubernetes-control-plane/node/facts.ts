import { formatLabels, formatTaint } from "../../../kubernetes/node/syntax.ts";
import { findClusterDns } from "../addons/dns.ts";
import { internalEndpoints } from "../api-server/endpoints.ts";
import { hasCloudProvider } from "../cluster/cloud.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import type { ControlPlane } from "../declarations.ts";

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
    labels: formatLabels(options.labels),
    taints: options["register-with-taints"].map(formatTaint),
  });
}
