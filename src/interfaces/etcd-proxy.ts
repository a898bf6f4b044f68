import { type BoundEndpoint, endpoint } from "../juju/index.ts";
import type { KeyPair } from "../pki/certificate.ts";
import { clientsBehind } from "./etcd.ts";

export interface ProxiedCluster {
  readonly members: readonly { readonly name: string; readonly peerURLs: readonly string[] }[];
  readonly ca: string;
  readonly client: KeyPair;
}

export class EtcdProxyProvider {
  constructor(private readonly endpoint: BoundEndpoint) {}

  /** Every member publishes. `cluster` has the form of etcd's `initial-cluster`. */
  async publish({ members, ca, client }: ProxiedCluster): Promise<void> {
    const pairs = members.flatMap(({ name, peerURLs }) => (name ? peerURLs.map((url) => `${name}=${url}`) : []));
    const cluster = pairs.sort().join(",");
    for (const { ownUnit } of await this.endpoint.relations()) {
      ownUnit.update({ cluster, client_ca: ca, client_cert: client.cert, client_key: client.key });
    }
  }

  clientsBehind(credentials: Omit<ProxiedCluster, "members">): Promise<string[]> {
    return clientsBehind(this.endpoint, credentials);
  }
}

export const provider = endpoint({ interface: "etcd-proxy" }, (bound) => new EtcdProxyProvider(bound));
