import * as v from "valibot";
import { parse } from "yaml";
import { ensureDaemon, retireDaemon } from "../../machine/daemon.ts";
import { ensureFile, PUBLIC } from "../../machine/files.ts";
import type { Host } from "../../machine/host.ts";
import { alwaysRestart } from "../../machine/systemd.ts";
import { toYaml } from "../../machine/yaml.ts";
import { ANY_ADDRESS } from "../../net/address.ts";
import { httpsUrl } from "../../net/url.ts";
import { CIPHER_SUITES } from "../../pki/ciphers.ts";
import { type Identity, identityPaths } from "../../pki/store.ts";
import { EtcdApi, tolerate } from "./api.ts";
import { CLIENT_PORT, LOCAL_SERVER, PEER_PORT, type Self, TLS_DIRECTORY } from "./identity.ts";

export const UNIT = "snap.etcd.etcd.service";
const CONFIG = "/var/snap/etcd/common/etcd.conf.yml";
const DATA = "/var/snap/etcd/current";

export interface Seat extends Self {
  readonly token: string;
  readonly identity: Identity;
}

/** How a member without data finds its cluster. One that has data ignores it. */
export interface FirstStart {
  readonly state: "new" | "existing";
  readonly members: readonly { readonly name: string; readonly peerUrl: string }[];
}

function settingsFor({ name, token, peerUrl, server }: Seat) {
  const { ca, server: pair } = identityPaths(TLS_DIRECTORY);
  const security = { "cert-file": pair.cert, "key-file": pair.key, "trusted-ca-file": ca, "client-cert-auth": true };
  return {
    name,
    "data-dir": DATA,
    "initial-cluster-token": token,
    "listen-client-urls": httpsUrl({ address: ANY_ADDRESS, port: CLIENT_PORT }),
    "listen-peer-urls": httpsUrl({ address: ANY_ADDRESS, port: PEER_PORT }),
    "advertise-client-urls": httpsUrl(server),
    "initial-advertise-peer-urls": peerUrl,
    "client-transport-security": security,
    "peer-transport-security": security,
    "cipher-suites": CIPHER_SUITES,
    "strict-reconfig-check": true,
    // A member that comes back must not depose a healthy leader.
    "pre-vote": true,
    "enable-grpc-gateway": true,
    // The flannel charm still uses it.
    "enable-v2": true,
  };
}

/** Resolves to whether the member answers. Without `firstStart`, one that has lost its data cannot start at all. */
export function runEtcd(host: Host, seat: Seat, firstStart?: FirstStart): Promise<boolean> {
  const { state, members } = firstStart ?? { state: "existing", members: [seat] };
  const settings = settingsFor(seat);
  const initial = {
    "initial-cluster": members.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(","),
    "initial-cluster-state": state,
  };
  // Written here and not as one of the daemon's files, since a change to `initial` is no reason to restart.
  ensureFile(host.files, { path: CONFIG, content: toYaml({ ...settings, ...initial }), mode: PUBLIC });
  const local = new EtcdApi(host, seat.identity, LOCAL_SERVER);
  return ensureDaemon(host, {
    unit: UNIT,
    files: [alwaysRestart(UNIT)],
    // etcd reloads its own pair for each connection, but not the CA.
    settings: [settings, seat.identity.ca],
    isReady: async () => (await local.status().catch(tolerate)) !== undefined,
  });
}

/** Whether the data on this machine is this member's, and not left by an earlier unit or another cluster. */
export function hasOwnData(host: Host, { name, token }: Seat): boolean {
  if (!host.files.stat(`${DATA}/member/wal`)) return false;
  const ours = v.object({ name: v.literal(name), "initial-cluster-token": v.literal(token) });
  const config = host.files.read(CONFIG);
  // Without a config to say otherwise, setting data aside would be a guess.
  return config === undefined || v.is(ours, parse(config, { logLevel: "silent" }));
}

/** Stops the daemon and moves its data out of the way, deleting nothing. Resolves to where it went, if there was any. */
export async function setDataAside(host: Host): Promise<string | undefined> {
  await retireDaemon(host, UNIT);
  if (!host.files.stat(`${DATA}/member`)) return undefined;
  const path = `/var/snap/etcd/common/set-aside/member-${host.clock.now().toISOString().replaceAll(":", "")}`;
  host.files.rename(`${DATA}/member`, path);
  return path;
}
