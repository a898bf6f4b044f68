import { type Address, readAddresses } from "../../net/address.ts";
import type { NetworkReport } from "../tools/network.ts";

/** The addresses behind an endpoint, in Juju's order. Any list may be empty, and an ingress address may be a host name. */
export interface Network {
  readonly interfaces: readonly { readonly name: string; readonly addresses: readonly Address[] }[];
  readonly ingress: readonly Address[];
  readonly egressSubnets: readonly string[];
}

export function toNetwork(report: NetworkReport | undefined): Network {
  return {
    interfaces: (report?.["bind-addresses"] ?? []).map((device) => ({
      name: device["interface-name"],
      addresses: readAddresses(device.addresses.map(({ value }) => value)),
    })),
    ingress: readAddresses(report?.["ingress-addresses"] ?? []),
    egressSubnets: report?.["egress-subnets"] ?? [],
  };
}
