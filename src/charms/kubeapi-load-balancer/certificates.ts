import { type OwnAddresses, ownAddresses } from "../../juju/index.ts";
import { sharedAddresses } from "../../kubernetes/front-address.ts";
import { LOOPBACK, readAddresses } from "../../net/address.ts";
import { verifyPair } from "../../pki/certificate.ts";
import type { Identity } from "../../pki/store.ts";
import type { Balancer } from "./declarations.ts";
import { TLS_DIRECTORY } from "./nginx/config.ts";

export async function findOwnAddresses({ model, need }: Balancer): Promise<OwnAddresses> {
  return ownAddresses(model, "lb-consumers", await need(sharedAddresses));
}

export async function obtainCertificates({ host, options, relations, need, report }: Balancer): Promise<Identity> {
  const addresses = await need(findOwnAddresses);
  const sans = [
    // A worker that knows several balancers reaches them through its proxy there.
    LOOPBACK,
    ...readAddresses([host.hostname()]),
    ...addresses.all,
    ...(await need(sharedAddresses)),
    ...options.extra_sans,
  ];
  return relations.certificates.install(
    { role: "balancer", commonName: addresses.public, sans },
    TLS_DIRECTORY,
    report,
  );
}

/** Every name under which a client can reach this unit, while it ends TLS. */
export async function certifiedNames({ need }: Balancer): Promise<readonly string[]> {
  const { server, ca } = await need(obtainCertificates);
  return verifyPair(server, ca)?.sans ?? [];
}
