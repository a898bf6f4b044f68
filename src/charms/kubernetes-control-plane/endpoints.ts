import { waiting } from "../../juju/index.ts";
import { frontAddress, publishHaResources } from "../../kubernetes/front-address.ts";
import { type Server, uniqueServers } from "../../net/url.ts";
import { certifies } from "../../pki/certificate.ts";
import { API_PORT, externalBalancer, findOwnAddresses, internalBalancer, WISHES } from "./addresses.ts";
import { runApiServer } from "./api-server.ts";
import { obtainCertificates } from "./certificates.ts";
import type { ControlPlane } from "./declarations.ts";

export async function requestBalancers({ model, relations }: ControlPlane): Promise<void> {
  if (!(await model.unit.isLeader())) return;
  for (const endpoint of ["loadbalancer-internal", "loadbalancer-external"] as const)
    await relations[endpoint].request(WISHES[endpoint]);
}

export async function offerToHacluster(context: ControlPlane): Promise<void> {
  await context.need(runApiServer);
  await publishHaResources(context, []);
}

/** Where workers reach the API: one shared address, or else every unit. Each unit works out the same list. */
export async function internalEndpoints(context: ControlPlane): Promise<Server[]> {
  const shared = await sharedEndpoint(context, [internalBalancer, externalBalancer]);
  if (shared) return [shared];
  return uniqueServers((await context.relations.peer.everyone()).flatMap(({ apiServer }) => apiServer ?? []));
}

/** Where people reach the API. */
export async function externalEndpoint(context: ControlPlane): Promise<Server> {
  const shared = await sharedEndpoint(context, [externalBalancer, internalBalancer]);
  return shared ?? { address: (await context.need(findOwnAddresses)).public, port: API_PORT };
}

/** The options come first. A balancer may pass TLS through, so no address is given out before the certificate names it. */
async function sharedEndpoint(
  { need }: ControlPlane,
  balancers: readonly (typeof internalBalancer)[],
): Promise<Server | undefined> {
  const address = await need(frontAddress);
  let server = address && { address, port: API_PORT };
  for (const balancer of balancers) server ??= await need(balancer);
  if (server && !certifies(await need(obtainCertificates), server.address)) {
    throw waiting(`Waiting for a certificate that names ${server.address}`);
  }
  return server;
}
