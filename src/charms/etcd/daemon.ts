import { ensureDaemon, retireDaemon } from "../../machine/daemon.ts";
import type { Host } from "../../machine/host.ts";
import { alwaysRestart } from "../../machine/systemd.ts";
import { onLoopback } from "../../net/url.ts";
import { type Identity, loadIdentity } from "../../pki/store.ts";
import { EtcdApi, tolerate } from "./api.ts";
import { type Config, type FirstStart, readConfig, type Seat, settingsFor, writeConfig } from "./config.ts";
import { TLS_DIRECTORY, UNIT } from "./paths.ts";
import { stopKicker } from "./python/kicker.ts";

/** The member that runs on `seat`. */
export const apiOf = (host: Host, { identity, server }: Seat) => new EtcdApi(host, identity, onLoopback(server.port));

/** Resolves to whether the member answers. */
export function runEtcd(host: Host, seat: Seat, firstStart?: FirstStart): Promise<boolean> {
  // Written here and not as one of the daemon's files, since a change to `firstStart` is no reason to restart.
  writeConfig(host, seat, firstStart);
  return ensureDaemon(host, {
    unit: UNIT,
    files: [alwaysRestart(UNIT)],
    // etcd reloads its own pair for each connection, but not the CA.
    settings: [settingsFor(seat), seat.identity.ca],
    isReady: async () => (await apiOf(host, seat).status().catch(tolerate)) !== undefined,
  });
}

/** Until the next `runEtcd`, not even a reboot starts it. */
export async function stopEtcd(host: Host): Promise<void> {
  await stopKicker(host);
  await retireDaemon(host, UNIT);
}

export interface LocalMember {
  readonly config: Config;
  readonly identity: Identity;
  readonly api: EtcdApi;
}

/** The member that is set up on this machine, whatever the options and relations now ask for. */
export function localMember(host: Host): LocalMember | undefined {
  const config = readConfig(host);
  const identity = config && loadIdentity(host.files, TLS_DIRECTORY);
  return config && identity && { config, identity, api: new EtcdApi(host, identity, config.localServer) };
}
