import { isIPv4 } from "node:net";
import ipaddr from "ipaddr.js";
import { compareText } from "../machine/order.ts";

/**
 * An IPv4 address, an IPv6 address or a host name, in its one canonical spelling: lower case, compressed, no brackets.
 * Equal addresses are equal strings.
 */
export type Address = string & { readonly __brand: "Address" };

export type AddressKind = "ipv4" | "ipv6" | "name";

const LABEL = /^[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?$/;
const LONGEST_NAME = 253;

export const LOOPBACK = "127.0.0.1" as Address;
/** To listen on. Go takes it to mean both families. */
export const ANY_ADDRESS = "0.0.0.0" as Address;

/** Undefined if the text is no address. Brackets, upper case and a final dot are forgiven. */
export function readAddress(text: string | undefined): Address | undefined {
  const bare = (text ?? "")
    .trim()
    .toLowerCase()
    .replace(/^\[(.*)\]$/, "$1");
  if (bare.length > LONGEST_NAME + 1) return undefined;
  if (isIPv4(bare)) return bare as Address;
  if (bare.includes(":")) {
    // A zone means nothing to another machine.
    return ipaddr.IPv6.isValid(bare) && !bare.includes("%")
      ? (ipaddr.IPv6.parse(bare).toRFC5952String() as Address)
      : undefined;
  }
  const name = bare.replace(/\.$/, "");
  // A name that ends in a number is a mistyped IPv4 address.
  const isName =
    name.length <= LONGEST_NAME && !/(^|\.)\d+$/.test(name) && name.split(".").every((label) => LABEL.test(label));
  return isName ? (name as Address) : undefined;
}

/** The addresses among `texts`, in order and once each. */
export function readAddresses(texts: readonly (string | undefined)[]): Address[] {
  return [...new Set(texts.flatMap((text) => readAddress(text) ?? []))];
}

/** For quoting what may be a URL with a password. */
export const withoutLogin = (text: string): string => text.replace(/^(\w+:\/\/)?.*@/s, "$1…@");

export function parseAddress(text: string): Address {
  const address = readAddress(text);
  if (address) return address;
  const advice = /:\/\/|^[^:]+:\d+$|\]:\d+$/.test(text) ? ": leave out the scheme and the port" : "";
  const example = "such as 10.0.0.9, fd00::9 or api.example.com";
  throw new Error(`"${withoutLogin(text)}" is not an IP address or a host name${advice} (${example})`);
}

export function kindOf(address: Address): AddressKind {
  if (address.includes(":")) return "ipv6";
  return /^[\d.]+$/.test(address) ? "ipv4" : "name";
}

/** Whether a server that listens there is on every address, loopback included. */
export const isWildcard = (text: string): boolean => [ANY_ADDRESS, "::"].includes(readAddress(text) ?? "");

export const isIp = (address: Address): boolean => kindOf(address) !== "name";

/** IPv4, then IPv6, then names; numerically within a family. Gives one order however Juju lists them. */
export function compareAddresses(a: Address, b: Address): number {
  const sortKey = (address: Address) =>
    kindOf(address) + (isIp(address) ? Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex") : address);
  return compareText(sortKey(a), sortKey(b));
}

/** Whether another machine could reach this one at `address`. */
export function isRoutable(address: Address): boolean {
  return !isIp(address) || !["loopback", "linkLocal", "unspecified"].includes(ipaddr.parse(address).range());
}
