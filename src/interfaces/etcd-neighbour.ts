/** An etcd member on this machine, as another charm there sees it. Both etcd charms keep these files in one place. */
import type { Host } from "../machine/host.ts";
import { parseMapping } from "../machine/mapping.ts";
import { invocationOf } from "../machine/systemd.ts";
import { readHttpsUrls } from "../net/url.ts";
import { identityPaths } from "../pki/store.ts";
import { EtcdApi, NoGateway, tolerate } from "./etcd-client.ts";

export const UNIT = "snap.etcd.etcd.service";
/** Outlasts the snap's revisions, and both of its confined programs may use it. */
export const COMMON = "/var/snap/etcd/common";
export const CONFIG = `${COMMON}/etcd.conf.yml`;

export const runsMember = (host: Host): boolean => !!invocationOf(host, UNIT);

/** Whether its cluster keeps a quorum without it. One of one or two members `never` does. */
export async function canSpareMember(host: Host): Promise<"yes" | "not now" | "never" | "unknown"> {
  const read = (path: string) => host.files.read(path) ?? "";
  const { name, "advertise-client-urls": urls = "" } = parseMapping(read(CONFIG) || "{}", "{}");
  const [server] = readHttpsUrls(`${urls}`.split(","));
  if (!server) return "unknown";
  const { ca, client } = identityPaths(COMMON);
  const api = new EtcdApi(host, { ca: read(ca), client: { cert: read(client.cert), key: read(client.key) } }, server);
  try {
    const voters = (await api.members()).filter(({ isLearner }) => !isLearner);
    if (voters.length <= 2) return "never";
    const others = voters.flatMap((voter) => (voter.name !== name && voter.server) || []);
    const serving = (await Promise.all(others.map((other) => api.at(other).takesReads()))).filter(Boolean);
    return serving.length > voters.length / 2 ? "yes" : "not now";
  } catch (error) {
    return error instanceof NoGateway ? "unknown" : (tolerate(error) ?? "not now");
  }
}
