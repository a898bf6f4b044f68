import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { hostNames } from "../../../kubernetes/node/name.ts";
import { CDK } from "../../../kubernetes/paths.ts";
import { LOOPBACK } from "../../../net/address.ts";
import type { Identity } from "../../../pki/store.ts";
import type { ControlPlane } from "../declarations.ts";
import { externalBalancer, findOwnAddresses, internalBalancer } from "./addresses.ts";
import { findDnsDomain, serviceNetworks } from "./networks.ts";

/** As whom the API server calls kubelets and aggregated APIs. */
export const API_SERVER_USER = "system:kube-apiserver";

/** One server certificate serves every daemon on the unit. */
export async function obtainCertificates({ options, relations, need, want, report }: ControlPlane): Promise<Identity> {
  const addresses = await need(findOwnAddresses);
  const domain = await need(findDnsDomain);
  const sans = [
    LOOPBACK,
    ...(await need(hostNames)),
    ...addresses.all,
    ...["", `.${domain}`, ".default", ".default.svc", `.default.svc.${domain}`].map((suffix) => `kubernetes${suffix}`),
    ...(await need(serviceNetworks)).apiAddresses,
    ...(await need(sharedAddresses)),
    ...[await want(internalBalancer), await want(externalBalancer)].flatMap((balancer) => balancer?.address ?? []),
    ...options.extra_sans,
  ];
  return relations.certificates.install(
    { commonName: addresses.public, sans, clientName: API_SERVER_USER },
    CDK,
    report,
  );
}
