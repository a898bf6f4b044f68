import type { DnsOffer } from "../../../interfaces/kube-dns.ts";
import { blocked } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";

export async function readDnsOffer({ relations, report }: ControlPlane): Promise<DnsOffer> {
  const { problem, ...offer } = await relations["dns-provider"].offer();
  if (problem) report(blocked(`Cannot use the dns-provider relation: ${problem}`));
  return offer;
}

/** Needs no API server, since that one's certificate names the domain. */
export async function findDnsDomain({ options, need }: ControlPlane): Promise<string> {
  return (await need(readDnsOffer)).domain ?? options.dns_domain;
}
