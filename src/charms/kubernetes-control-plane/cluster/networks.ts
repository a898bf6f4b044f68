import type { DnsOffer } from "../../../interfaces/kube-dns.ts";
import { blocked, ranPython } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { minorNumberOf } from "../../../kubernetes/skew.ts";
import { installedSnap } from "../../../machine/snaps.ts";
import { type Address, readAddresses } from "../../../net/address.ts";
import { type Cidr, contains, firstHost, formatCidrs } from "../../../net/cidr.ts";
import type { ControlPlane } from "../declarations.ts";
import { parseServiceCidrs } from "../options/index.ts";

type Networks = readonly [Cidr, ...Cidr[]];

export interface ServiceNetworks {
  /** Each family's network as it began. */
  readonly first: Networks;
  readonly current: Networks;
  /** The networks that the API server needs a ServiceCIDR object for, since its flag no longer tells it. */
  readonly added: readonly Cidr[];
  readonly forApiServer: Networks;
  /** Where pods may look for the API. */
  readonly apiAddresses: readonly Address[];
}

/** Services keep their addresses, so a network may only grow. Any other change leaves the last good one in force. */
export async function serviceNetworks(context: ControlPlane): Promise<ServiceNetworks> {
  const { host, options, relations, report } = context;
  const shared = await relations.peer.shared();
  const inherited = ranPython(context) && configuredFlag(host, "kube-apiserver", "service-cluster-ip-range");
  const wanted = options["service-cidr"];
  const began = shared["service-cidr"] ?? (inherited || formatCidrs(wanted));
  const inForce = parseServiceCidrs(shared["service-cidr-widened"] ?? began);

  const isWider = inForce.every((network, family) => wanted[family] && contains(wanted[family], network));
  if (!isWider) report(blocked(`Option service-cidr can only be widened: set it back to ${formatCidrs(inForce)}`));
  const current = isWider ? wanted : inForce;
  const founding = parseServiceCidrs(began);
  const first: Networks = [...founding, ...current.slice(founding.length)];

  const followsFlag = minorNumberOf(installedSnap(host, "kube-apiserver")?.version ?? "") < 33;
  return {
    first,
    current,
    added: followsFlag ? [] : current.filter(({ prefix }, family) => prefix !== first[family]?.prefix),
    forApiServer: followsFlag ? current : first,
    apiAddresses: readAddresses([...first.map(firstHost), shared["api-service-address"]]),
  };
}

export async function readDnsOffer({ relations, report }: ControlPlane): Promise<DnsOffer> {
  const { problem, ...offer } = await relations["dns-provider"].offer();
  if (problem) report(blocked(`Cannot use the dns-provider relation: ${problem}`));
  return offer;
}

/** Needs no API server, since that one's certificate names the domain. */
export async function findDnsDomain({ options, need }: ControlPlane): Promise<string> {
  return (await need(readDnsOffer)).domain ?? options.dns_domain;
}
