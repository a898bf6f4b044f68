import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, HookToolError, query, stringList, unless } from "./call.ts";
import { RELATION_GONE } from "./relations.ts";

const device = v.object({
  "interface-name": v.optional(v.string(), ""),
  addresses: v.nullish(v.array(v.object({ value: v.string() })), []),
});

/** Juju leaves out whatever is empty. */
const report = v.object({
  "bind-addresses": v.nullish(v.array(device), []),
  "ingress-addresses": stringList,
  "egress-subnets": stringList,
});

export type NetworkReport = v.InferOutput<typeof report>;

const NO_NETWORK = new RegExp(`no network config found|${RELATION_GONE.source}`, "i");

export function networkGet(host: Host, binding: string, relation?: number): Promise<NetworkReport | undefined> {
  const scoped = relation === undefined ? [] : ["-r", `${relation}`];
  return unless(NO_NETWORK, query(host, "network-get", [...scoped, binding], report));
}

export function publicAddress(host: Host): Promise<string | undefined> {
  return unless(/not found|no public address/i, query(host, "unit-get", ["public-address"], v.string()));
}

export function openedPorts(host: Host): Promise<string[]> {
  return query(host, "opened-ports", [], stringList);
}

/** Resolves to the unit that stands in the way, if another on the machine has opened the port. */
export async function openPort(host: Host, port: string): Promise<string | undefined> {
  try {
    await call(host, "open-port", [port]);
    return undefined;
  } catch (error) {
    const holder = error instanceof HookToolError && /conflicts with \S+ \(unit "(.+)"\)$/.exec(error.reason)?.[1];
    if (!holder) throw error;
    return holder;
  }
}

export async function closePort(host: Host, port: string): Promise<void> {
  await call(host, "close-port", [port]);
}
