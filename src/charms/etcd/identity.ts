import { ownAddresses } from "../../juju/index.ts";
import { LOOPBACK, readAddresses } from "../../net/address.ts";
import { httpsUrl, onLoopback, type Server } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";
import type { Etcd } from "./declarations.ts";

export const CLIENT_PORT = 2379;
export const PEER_PORT = 2380;
export const LOCAL_SERVER = onLoopback(CLIENT_PORT);
export const TLS_DIRECTORY = "/var/snap/etcd/common";

export interface Self {
  readonly name: string;
  readonly peerUrl: string;
  readonly server: Server;
}

export const memberNameOf = (unit: string): string => unit.replace("/", "");

/** The unit behind a member's name; undefined for a member that this application did not make. */
export function unitOf(app: string, memberName: string): string | undefined {
  const number = memberName.slice(app.length);
  return memberName.startsWith(app) && /^\d+$/.test(number) ? `${app}/${number}` : undefined;
}

export async function identify({ model, relations }: Etcd): Promise<Self> {
  const peerUrl = httpsUrl({ address: (await ownAddresses(model, "cluster")).primary, port: PEER_PORT });
  await relations.cluster.announcePeerUrl(peerUrl);
  const server = { address: (await ownAddresses(model, "db")).primary, port: CLIENT_PORT };
  return { name: memberNameOf(model.unit.name), peerUrl, server };
}

/** The certificate names this unit alone, so a change of members reissues nothing and restarts nobody. */
export async function obtainCertificates({ model, host, relations, report }: Etcd): Promise<Identity> {
  const [db, cluster] = [await ownAddresses(model, "db"), await ownAddresses(model, "cluster")];
  const sans = readAddresses([LOOPBACK, host.hostname(), ...db.all, ...cluster.all]);
  return relations.certificates.install({ commonName: db.public, sans }, TLS_DIRECTORY, report);
}
