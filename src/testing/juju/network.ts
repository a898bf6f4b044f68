import ipaddr from "ipaddr.js";
import { JujuError } from "./errors.ts";
import type { Data, Machine } from "./state.ts";

interface Address {
  readonly value: string;
  /** The subnet, if known. */
  readonly cidr: string;
  /** The address alone as a subnet; none for a host name. */
  readonly egress: string | undefined;
}

const parsed = new WeakMap<readonly string[], Address[]>();

function parse(text: string): Address {
  const [value = "", length] = text.split("/");
  if (!ipaddr.isValid(value) && /^[a-z0-9][a-z0-9.-]*$/i.test(text)) return { value, cidr: "", egress: undefined };
  if (!(length === undefined ? ipaddr.isValid(text) : ipaddr.isValidCIDR(text))) {
    throw new JujuError(`"${text}" is neither an address nor a host name`);
  }
  const [family, bits] = value.includes(":") ? [ipaddr.IPv6, 128] : [ipaddr.IPv4, 32];
  const cidr = length === undefined ? "" : `${family.networkAddressFromCIDR(text)}/${length}`;
  return { value, cidr, egress: `${value}/${bits}` };
}

export function parseAddresses(addresses: readonly string[]): Address[] {
  const result = parsed.get(addresses) ?? addresses.map(parse);
  parsed.set(addresses, result);
  return result;
}

export function preferredAddress(machine: Machine): string | undefined {
  return parseAddresses(machine.addresses)[0]?.value;
}

/** The keys that Juju itself keeps in a unit's bags. Empty ones are to be deleted. */
export function addressKeys(machine: Machine, isJuju4: boolean): Data {
  const [first] = parseAddresses(machine.addresses);
  const keys = { "egress-subnets": first?.egress ?? "", "ingress-address": first?.value ?? "" };
  return isJuju4 ? keys : { ...keys, "private-address": first?.value ?? "" };
}
