import { blocked, Unmet, waiting } from "../../juju/index.ts";
import { asUnmet } from "../../juju/status.ts";
import { SetupError } from "../../machine/command.ts";
import { ensureDaemon, RolledBack } from "../../machine/daemon.ts";
import { PUBLIC } from "../../machine/files.ts";
import { systemctl } from "../../machine/systemd.ts";
import { readHttpsUrl } from "../../net/url.ts";
import { EtcdApi, requireQuorum, tolerate } from "./api.ts";
import { type Config, readConfig, type Seat, writeConfig } from "./config.ts";
import { daemonOn, memberOn, runEtcd, stopEtcd } from "./daemon.ts";
import { moveData } from "./data.ts";
import type { Etcd } from "./declarations.ts";
import { CONFIG, UNIT } from "./paths.ts";
import { insist } from "./retry.ts";
import { checkSeat } from "./seat.ts";
import { inTurn, myTurn, withTurn } from "./turns.ts";

export interface Progress {
  /** Whether the member can be expected to answer. */
  readonly isUp: boolean;
  /** Why it still runs on earlier settings. */
  readonly setback?: Unmet;
}

/**
 * Keeps a member running whose data is in `dataDir`, and brings it onto `seat`. A change that would be unsafe now, or
 * that the member does not come up on, is reported and left for later.
 */
export async function carryOn(context: Etcd, seat: Seat, dataDir: string): Promise<Progress> {
  const { host, need, report } = context;
  const config = readConfig(host);
  if (!config) return { isUp: await runEtcd(host, seat) };
  try {
    if (!config.describes(seat)) checkSeat(context, seat);
    const isInPlace = !config.isPythons && dataDir === seat.dataDir;
    return { isUp: await (isInPlace ? reconfigure(context, config, seat) : resettle(context, config, seat, dataDir)) };
  } catch (error) {
    if (error instanceof RolledBack) (await need(myTurn)).halt();
    const isPutOff =
      error instanceof Unmet ||
      error instanceof RolledBack ||
      (error instanceof SetupError && !readConfig(host)?.describes(seat));
    if (!isPutOff) throw error;
    await systemctl(host, "start", UNIT);
    if (config.isPythons) throw error;
    const setback = asUnmet(error);
    report(setback);
    return { isUp: true, setback };
  }
}

/** Restarts the member if its options or its CA have changed, and goes back to the config on disk if that fails. */
async function reconfigure(context: Etcd, config: Config, seat: Seat): Promise<boolean> {
  const { host } = context;
  const member = memberOn(host, config, seat.identity);
  const isCurrent = config.describes(seat);
  // This only forgets how it first started.
  if (isCurrent) writeConfig(host, seat);
  // A member without a quorum takes no turn, but must not move its port unannounced either.
  else if (!(await member.api.hasQuorum())) await movePeerPort(context, config, seat);

  return ensureDaemon(host, {
    ...daemonOn(host, seat),
    beforeRestart: () => withTurn(context, member, () => movePeerPort(context, config, seat)),
    configure: async () => writeConfig(host, seat),
    undo: {
      note: () => (isCurrent ? undefined : host.files.read(CONFIG)),
      restore: async (content) => host.files.write(CONFIG, content, PUBLIC),
    },
  });
}

/** Changes after which the old config is no way back: a move of the data, and taking over from the Python charm. */
function resettle(context: Etcd, config: Config, seat: Seat, dataDir: string): Promise<boolean> {
  const { host } = context;
  return inTurn(context, async () => {
    await movePeerPort(context, config, seat);
    // After a refresh to the Python charm and back, the record of the last start is false.
    await (dataDir === seat.dataDir ? stopEtcd(host) : moveData(context, dataDir, seat));
    return runEtcd(host, seat);
  });
}

/** The cluster is told first: members that had all moved without a word would never find each other again. */
async function movePeerPort({ host, relations }: Etcd, config: Config, seat: Seat): Promise<void> {
  if (readHttpsUrl(config.peerUrl)?.port === seat.options.management_port) return;
  if (config.isPythons)
    throw blocked(`Set management_port back to that of ${config.peerUrl} until this unit is active`);
  const isAlone = (await relations.cluster.knownServers()).length <= 1;
  const local = new EtcdApi(host, seat.identity, config.localServer);
  if (isAlone && !(await local.status().catch(tolerate))) return;

  const servers = [config.localServer, ...(await relations.cluster.knownServers())];
  const { clusterId } = (await relations.cluster.charter()) ?? {};
  await insist(host.clock, "change management_port", async () => {
    const api = await requireQuorum(host, seat.identity, servers, clusterId);
    const self = (await api.members()).find(({ name }) => name === seat.name);
    if (!self) throw waiting("Waiting to be a member before changing management_port");
    if (!self.peerURLs.includes(seat.peerUrl)) await api.setPeerUrl(self.ID, seat.peerUrl);
  });
}
