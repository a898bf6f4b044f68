/** Pacemaker resources, from a principal to its hacluster subordinate. */
import { createHash } from "node:crypto";
import * as v from "valibot";
import { type BoundEndpoint, endpoint, readJson } from "../juju/index.ts";
import { type Address, kindOf, readAddresses } from "../net/address.ts";

const INTERFACE = "hacluster";

export interface HaResources {
  /** Addresses that move to whichever unit is up. */
  readonly vips: readonly Address[];
  /** Names that MAAS points at whichever unit is up, with this unit's own address for them. */
  readonly dns: { readonly names: readonly Address[]; readonly address: Address };
  /** systemd services that run on every unit. */
  readonly services: readonly string[];
}

interface Resource {
  readonly name: string;
  readonly agent: string;
  readonly params: string;
}

const stringMap = v.record(v.string(), v.string());
const stringList = v.array(v.string());

/** Keeps trying on a unit that failed, since any unit is better than none. */
const monitored = (every: string) => `meta migration-threshold="INFINITY" failure-timeout="5s" op monitor ${every}`;
const shortHash = (text: string) => createHash("sha1").update(text).digest("hex").slice(0, 7);

function vipResource(app: string, vip: Address): Resource {
  const [agent, key, suffix] =
    kindOf(vip) === "ipv6" ? ["IPv6addr", "ipv6addr", "ipv6addr_vip"] : ["IPaddr2", "ip", "vip"];
  return {
    name: `res_${app}_${shortHash(vip)}_${suffix}`,
    agent: `ocf:heartbeat:${agent}`,
    params: `params ${key}="${vip}" ${monitored('timeout="20s" interval="10s" depth="0"')}`,
  };
}

function dnsResource(app: string, name: Address, index: number, address: Address): Resource {
  return {
    name: `res_${app.replaceAll("-", "_")}_${index === 0 ? "public" : shortHash(name)}_hostname`,
    agent: "ocf:maas:dns",
    params: `params fqdn="${name}" ip_address="${address}"`,
  };
}

function serviceResource(service: string): Resource {
  return { name: `res_${service}_${service}`, agent: `systemd:${service}`, params: monitored('interval="5s"') };
}

/** The principal's side. */
export class HaRequirer {
  constructor(private readonly endpoint: BoundEndpoint) {}

  async isRelated(): Promise<boolean> {
    return (await this.endpoint.relations()).length > 0;
  }

  /** Whether the subordinate has formed its cluster. Until then nobody holds the addresses. */
  async isClustered(): Promise<boolean> {
    const [relation] = await this.endpoint.relations();
    return ((await relation?.units()) ?? []).some(({ data }) => data.clustered === "yes");
  }

  /** Replaces the resources. Pacemaker keeps one until it is told to delete it. */
  async publish({ vips, dns, services }: HaResources): Promise<void> {
    const app = this.endpoint.model.app.name;
    const vipResources = vips.map((vip) => vipResource(app, vip));
    const dnsResources = dns.names.map((name, index) => dnsResource(app, name, index, dns.address));
    const serviceResources = services.map(serviceResource);
    const resources = [...vipResources, ...dnsResources, ...serviceResources];
    const group = (name: string, members: Resource[]) =>
      members.length > 0 && { [name]: members.map(({ name }) => name).join(" ") };
    const agents = Object.fromEntries(resources.map(({ name, agent }) => [name, agent]));

    for (const { ownUnit } of await this.endpoint.relations()) {
      const before = await ownUnit.read();
      const everNamed = [
        ...Object.keys(readJson(stringMap, before.json_resources) ?? {}),
        ...(readJson(stringList, before.json_delete_resources) ?? []),
      ];
      const values = {
        json_resources: agents,
        json_resource_params: Object.fromEntries(resources.map(({ name, params }) => [name, params])),
        json_groups: { ...group(`grp_${app}_vips`, vipResources), ...group(`grp_${app}_hostnames`, dnsResources) },
        json_clones: Object.fromEntries(serviceResources.map(({ name }) => [`cl_${name}`, name])),
        json_systemd_services: services,
        json_delete_resources: [...new Set(everNamed)].filter((name) => !(name in agents)).sort(),
      };
      ownUnit.update({ corosync_mcastport: "4440" });
      for (const [key, value] of Object.entries(values)) ownUnit.update({ [key]: JSON.stringify(value) });
    }
  }
}

/** The subordinate's side. */
export class HaProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** What this unit's principal asks for; undefined until it has. */
  async resources(): Promise<Omit<HaResources, "dns"> | undefined> {
    const [relation] = await this.endpoint.relations();
    const data = (await relation?.units())?.[0]?.data ?? {};
    const params = readJson(stringMap, data.json_resource_params);
    if (!params) return undefined;
    const vips = readAddresses(Object.values(params).map((text) => /\b(?:ip|ipv6addr)="([^"]+)"/.exec(text)?.[1]));
    return { vips, services: readJson(stringList, data.json_systemd_services) ?? [] };
  }

  async announceClustered(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ clustered: "yes" });
  }
}

export const requirer = endpoint({ interface: INTERFACE }, (bound) => new HaRequirer(bound));
export const provider = endpoint({ interface: INTERFACE, scope: "container" }, (bound) => new HaProvider(bound));
