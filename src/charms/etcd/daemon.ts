import { type Daemon, ensureDaemon, retireDaemon } from "../../machine/daemon.ts";
import type { Host } from "../../machine/host.ts";
import { alwaysRestart, systemctl } from "../../machine/systemd.ts";
import { onLoopback } from "../../net/url.ts";
import { type Identity, loadIdentity } from "../../pki/store.ts";
import { EtcdApi, tolerate } from "./api.ts";
import { type Config, type FirstStart, readConfig, type Seat, settingsFor, writeConfig } from "./config.ts";
import { DRAINING_FILES } from "./draining.ts";
import { TLS_DIRECTORY, UNIT } from "./paths.ts";
import { stopKicker } from "./python/kicker.ts";

/** The member that runs on `seat`. */
export const apiOf = (host: Host, { identity, server }: Seat) => new EtcdApi(host, identity, onLoopback(server.port));

/** Starts a member that has no settings to go back to. Resolves to whether it answers. */
export function runEtcd(host: Host, seat: Seat, firstStart?: FirstStart): Promise<boolean> {
  writeConfig(host, seat, firstStart);
  return ensureDaemon(host, daemonOn(host, seat));
}

/** The config is not one of its `files`, since a change to `FirstStart` is no reason to restart. */
export function daemonOn(host: Host, seat: Seat): Daemon {
  const local = () => new EtcdApi(host, seat.identity, readConfig(host)?.localServer ?? onLoopback(seat.server.port));
  return {
    unit: UNIT,
    files: [alwaysRestart(UNIT), ...DRAINING_FILES],
    // etcd reloads its own pair for each connection, but not the CA.
    settings: [settingsFor(seat), seat.identity.ca],
    isReady: async () => (await local().status().catch(tolerate)) !== undefined,
    // One that has lost its quorum still answers, but has nothing to lose by a restart, nor would it answer after one.
    isServing: () => local().hasQuorum(),
  };
}

/** Until the next `runEtcd`, not even a reboot starts it. */
export async function stopEtcd(host: Host): Promise<void> {
  await stopKicker(host);
  await retireDaemon(host, UNIT);
}

/** Stops it until the next hook or reboot. */
export async function pauseEtcd(host: Host): Promise<void> {
  await stopKicker(host);
  await systemctl(host, "stop", UNIT);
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
  return config && identity && memberOn(host, config, identity);
}

export function memberOn(host: Host, config: Config, identity: Identity): LocalMember {
  return { config, identity, api: new EtcdApi(host, identity, config.localServer) };
}
