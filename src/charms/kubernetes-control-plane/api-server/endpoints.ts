import * as v from "valibot";
import { waiting } from "../../../juju/index.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { frontAddress, publishHaResources } from "../../../kubernetes/front-address.ts";
import { runTo } from "../../../machine/command.ts";
import { RECORDS, StoredRecord } from "../../../machine/record.ts";
import { activeState, invocationOf } from "../../../machine/systemd.ts";
import { type Server, uniqueServers } from "../../../net/url.ts";
import { certifies } from "../../../pki/certificate.ts";
import { mayInheritStandby } from "../adopt/cluster.ts";
import {
  externalBalancer,
  findOwnAddresses,
  internalBalancer,
  obtainCertificates,
  WISHES,
} from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { API_PORT } from "../paths.ts";
import { runApiServer } from "./server.ts";

const CRM = "/usr/sbin/crm";

/** Tell what stands in front of the API server how it is. */
export const endpointSteps = [wakeBalancers, offerToHacluster, followApiServer];

export async function requestBalancers({ model, relations }: ControlPlane): Promise<void> {
  if (!(await model.unit.isLeader())) return;
  for (const endpoint of ["loadbalancer-internal", "loadbalancer-external"] as const)
    await relations[endpoint].request(WISHES[endpoint]);
}

async function wakeBalancers({ host, relations, need }: ControlPlane): Promise<void> {
  await need(runApiServer);
  for (const endpoint of ["loadbalancer-internal", "loadbalancer-external"] as const)
    await relations[endpoint].announceBackend(invocationOf(host, unitOf("kube-apiserver")));
}

async function offerToHacluster(context: ControlPlane): Promise<void> {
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

/**
 * Has Pacemaker move the shared address off a unit whose API server will not run. Only a standby that a charm asked
 * for is ended here, so one that an operator asked for stands.
 */
async function followApiServer(context: ControlPlane): Promise<void> {
  const { host, relations, want } = context;
  if (!host.files.stat(CRM) || !(await relations.ha.isClustered())) return;
  const isUp = !!(await want(runApiServer)) || (await activeState(host, unitOf("kube-apiserver"))) === "active";
  const wanted = isUp ? "online" : "standby";
  const asked = new StoredRecord(host.files, `${RECORDS}/pacemaker-node.json`, 1, v.string());
  if ((asked.read() ?? (mayInheritStandby(context) ? "unknown" : "online")) === wanted) return;
  asked.write("unknown");
  await runTo(`put this node ${isUp ? "online" : "on standby"}`, host, [CRM, "--wait", "--force", "node", wanted]);
  asked.write(wanted);
}
