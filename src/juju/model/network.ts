import { type Address, readAddresses } from "../../net/address.ts";
import type { NetworkReport } from "../tools/network.ts";

/** The addresses behind an endpoint, in Juju's order. Any list may be empty, and an ingress address may be a host name. */
export interface Network {
  readonly bind: readonly Address[];
  readonly ingress: readonly Address[];
  readonly egressSubnets: readonly string[];
}

export function toNetwork(report: NetworkReport | undefined): Network {
  const devices = report?.["bind-addresses"] ?? [];
  return {
    bind: readAddresses(devices.flatMap((device) => device.addresses.map((address) => address.value))),
    ingress: readAddresses(report?.["ingress-addresses"] ?? []),
    egressSubnets: report?.["egress-subnets"] ?? [],
  };
}
