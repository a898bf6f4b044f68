import type { ControlPlane } from "../declarations.ts";

/** Needs no API server, since that one's certificate names the domain. */
export async function findDnsDomain({ options }: ControlPlane): Promise<string> {
  return options.dns_domain;
}
