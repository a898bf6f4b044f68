import { sortedByKey } from "../machine/order.ts";
import { type Address, kindOf, LOOPBACK, readAddress } from "./address.ts";

/** Where a server listens. */
export interface Server {
  readonly address: Address;
  readonly port: number;
}

/** The only place where an address meets a port. */
export function joinHostPort({ address, port }: Server): string {
  return kindOf(address) === "ipv6" ? `[${address}]:${port}` : `${address}:${port}`;
}

export function httpsUrl(server: Server): string {
  return `https://${joinHostPort(server)}`;
}

export function httpUrl(server: Server): string {
  return `http://${joinHostPort(server)}`;
}

export const onLoopback = (port: number): Server => ({ address: LOOPBACK, port });

export const isPort = (port: number): boolean => Number.isInteger(port) && port >= 1 && port <= 65535;

/** Reads an address from another charm. Old load balancers send a list where one address belongs: `['10.0.0.9']`. */
export function mendAddress(text: string): Address | undefined {
  return readAddress(/^\s*\[\s*['"]?([^'",\]]*)/.exec(text)?.[1] ?? text);
}

/** Reads `https://host[:port]` from another charm, mending its host likewise. Undefined if it is anything else. */
export function readHttpsUrl(text: string): Server | undefined {
  const [, host = "", port = "443"] = /^https:\/\/(\[.*\]|[^:/]+)(?::(\d+))?\/?$/i.exec(text.trim()) ?? [];
  const address = mendAddress(host);
  return address && isPort(Number(port)) ? { address, port: Number(port) } : undefined;
}

/** The servers among `urls`, once each and in a fixed order. */
export function readHttpsUrls(urls: readonly string[]): Server[] {
  return uniqueServers(urls.flatMap((url) => readHttpsUrl(url) ?? []));
}

export function uniqueServers(servers: readonly Server[]): Server[] {
  const byUrl = new Map(servers.map((server) => [httpsUrl(server), server]));
  return sortedByKey(byUrl).map(([, server]) => server);
}
