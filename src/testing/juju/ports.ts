import { UsageError } from "./errors.ts";
import type { Port } from "./state.ts";

export function parsePort(spec: string, endpoint = ""): Port {
  if (spec.toLowerCase() === "icmp") return { protocol: "icmp", from: -1, to: -1, endpoint };
  const [, first, last = first, protocol = "tcp"] = /^(\d+)(?:-(\d+))?(?:\/(\w+))?$/.exec(spec.toLowerCase()) ?? [];
  if (first === undefined) throw new UsageError(`invalid port "${spec}"`);
  if (protocol !== "tcp" && protocol !== "udp") {
    throw new UsageError(`invalid protocol "${protocol}", expected "tcp", "udp", or "icmp"`);
  }
  const port = { protocol, from: Number(first), to: Number(last), endpoint };
  if (port.from > port.to) throw new UsageError(`invalid port range ${portText(port)}`);
  if (port.from < 1 || port.to > 65535) {
    throw new UsageError(`port range bounds must be between 1 and 65535, got ${port.from}-${port.to}`);
  }
  return port;
}

export function portText({ protocol, from, to }: Port): string {
  if (protocol === "icmp") return protocol;
  return from === to ? `${from}/${protocol}` : `${from}-${to}/${protocol}`;
}

/** Each range once, in Juju's order. */
export function portTexts(ports: readonly Port[]): string[] {
  const sorted = ports.toSorted((left, right) => left.protocol.localeCompare(right.protocol) || left.from - right.from);
  return [...new Set(sorted.map(portText))];
}
