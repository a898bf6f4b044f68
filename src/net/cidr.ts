import ipaddr from "ipaddr.js";
import { type Address, isIp, kindOf, parseAddress, readAddress } from "./address.ts";

export interface Cidr {
  /** The network's own address: host bits are cleared. */
  readonly network: Address;
  readonly prefix: number;
}

export function readCidr(text: string): Cidr | undefined {
  const [, host, prefix] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  const address = readAddress(host);
  const cidr = `${address}/${prefix}`;
  if (!address || !isIp(address) || !ipaddr.isValidCIDR(cidr)) return undefined;
  const family = address.includes(":") ? ipaddr.IPv6 : ipaddr.IPv4;
  return { network: parseAddress(family.networkAddressFromCIDR(cidr).toString()), prefix: Number(prefix) };
}

export function parseCidr(text: string): Cidr {
  const cidr = readCidr(text);
  if (!cidr) throw new Error(`"${text}" is not a network (such as 10.152.183.0/24 or fd98::/112)`);
  return cidr;
}

export const formatCidrs = (cidrs: readonly Cidr[]): string =>
  cidrs.map(({ network, prefix }) => `${network}/${prefix}`).join(",");

/** The address after the network's own. */
export function firstHost({ network }: Cidr): Address {
  const bytes = ipaddr.parse(network).toByteArray();
  return parseAddress(ipaddr.fromByteArray(bytes.with(-1, (bytes.at(-1) ?? 0) | 1)).toString());
}

export function contains(outer: Cidr, inner: Cidr): boolean {
  if (kindOf(outer.network) !== kindOf(inner.network) || outer.prefix > inner.prefix) return false;
  return parseCidr(`${inner.network}/${outer.prefix}`).network === outer.network;
}
