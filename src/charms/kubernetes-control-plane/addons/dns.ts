import type { V1Service } from "@kubernetes/client-node";
import { type Address, readAddress } from "../../../net/address.ts";
import { recallFromApi } from "../api-server.ts";
import type { ControlPlane } from "../declarations.ts";
import { findDnsDomain } from "./domain.ts";

export interface ClusterDns {
  readonly domain: string;
  readonly address: Address | undefined;
  readonly port: number;
}

export async function findClusterDns(context: ControlPlane): Promise<ClusterDns> {
  const address = await recallFromApi(context, ["dns"], async (api) => {
    const service = await api.get<V1Service>("/api/v1/namespaces/kube-system/services/kube-dns");
    // A headless Service has the cluster IP "None".
    return service?.spec?.clusterIP === "None" ? undefined : readAddress(service?.spec?.clusterIP);
  });
  return { domain: await context.need(findDnsDomain), address, port: 53 };
}
