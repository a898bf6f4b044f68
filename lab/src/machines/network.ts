import { createHash } from "node:crypto";
import ipaddr from "ipaddr.js";

/** The switch is every machine's default gateway, and leads nowhere. */
export const NETWORK = {
  ipv4: { subnet: "10.77.0.0/24", gateway: "10.77.0.1" },
  ipv6: { subnet: "fd77::/64", gateway: "fd77::1" },
} as const;

const BROADCAST = "10.77.0.255";

function networkOf(address: string) {
  return NETWORK[ipaddr.parse(address).kind()];
}

/** Returns the address in its canonical form, if a machine may have it. */
export function parseAddress(text: string): string {
  if (!ipaddr.IPv4.isValidFourPartDecimal(text) && !(ipaddr.IPv6.isValid(text) && !text.includes("%"))) {
    throw new Error(`"${text}" is not an IP address.`);
  }
  const parsed = ipaddr.parse(text);
  const address = parsed.toString();
  const { subnet, gateway } = networkOf(address);
  const range = ipaddr.parseCIDR(subnet);
  if (!parsed.match(range)) throw new Error(`${text} is outside the lab's network, ${subnet}.`);
  if ([range[0].toString(), gateway, BROADCAST].includes(address)) {
    throw new Error(`${text} is reserved by the lab's network.`);
  }
  return address;
}

export function withPrefix(address: string): string {
  return `${address}/${ipaddr.parseCIDR(networkOf(address).subnet)[1]}`;
}

export function gatewaysFor(addresses: readonly string[]): string[] {
  return [...new Set(addresses.map((address) => networkOf(address).gateway))];
}

/** A machine's port on the switch, and its MAC address. Both outlast a power cycle, as its peers' ARP caches do. */
export function cableOf(machine: string): { port: string; mac: string } {
  const id = createHash("sha256").update(machine).digest().subarray(0, 5);
  return { port: `m${id.toString("hex")}`, mac: `02${id.toString("hex").replace(/../g, ":$&")}` };
}
