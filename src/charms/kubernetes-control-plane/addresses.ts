import { blocked, type OwnAddresses, ownAddresses } from "../../juju/index.ts";
import { type Cidr, formatCidrs } from "../../net/cidr.ts";
import { onLoopback, type Server, uniqueServers } from "../../net/url.ts";
import type { ControlPlane } from "./declarations.ts";
import { parseServiceCidrs } from "./options.ts";

export const API_PORT = 6443;
export const LOCAL_API = onLoopback(API_PORT);

export function findOwnAddresses({ model }: ControlPlane): Promise<OwnAddresses> {
  return ownAddresses(model, "kube-control");
}

/** Where workers reach the API. Every unit works out the same list. */
export async function internalEndpoints({ relations }: ControlPlane): Promise<Server[]> {
  return uniqueServers((await relations.peer.everyone()).flatMap(({ apiServer }) => apiServer ?? []));
}

/** Where people reach the API. */
export async function externalEndpoint({ need }: ControlPlane): Promise<Server> {
  return { address: (await need(findOwnAddresses)).public, port: API_PORT };
}

/** Services keep their addresses and the API server keeps its first range, so the first value stays in force. */
export async function serviceNetworks({ options, relations, report }: ControlPlane): Promise<[Cidr, ...Cidr[]]> {
  const inForce = (await relations.peer.shared())["service-cidr"];
  if (!inForce) return options["service-cidr"];
  if (inForce !== formatCidrs(options["service-cidr"])) {
    report(blocked(`Option service-cidr cannot change on a running cluster: set it back to ${inForce}`));
  }
  return parseServiceCidrs(inForce);
}
