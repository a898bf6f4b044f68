import { blocked, Unmet, waiting } from "../../juju/index.ts";
import { SetupError } from "../../machine/command.ts";
import { systemctl } from "../../machine/systemd.ts";
import { readHttpsUrl } from "../../net/url.ts";
import { EtcdApi, requireQuorum, tolerate } from "./api.ts";
import { type Config, readConfig, type Seat } from "./config.ts";
import { runEtcd, stopEtcd } from "./daemon.ts";
import { moveData } from "./data.ts";
import type { Etcd } from "./declarations.ts";
import { UNIT } from "./paths.ts";
import { insist } from "./retry.ts";
import { checkSeat } from "./seat.ts";
import { inTurn } from "./turns.ts";

/**
 * Keeps a member running whose data is in `dataDir`, and brings it onto `seat`. A change that would be unsafe now is
 * reported and left for later. Resolves to whether the member can be expected to answer.
 */
export async function carryOn(context: Etcd, seat: Seat, dataDir: string): Promise<boolean> {
  const { host, report } = context;
  const config = readConfig(host);
  if (!config || config.describes(seat)) return runEtcd(host, seat);
  try {
    checkSeat(context, seat);
    return await inTurn(context, async () => {
      await movePeerPort(context, config, seat);
      if (dataDir !== seat.dataDir) await moveData(context, dataDir, seat);
      // After a refresh to the Python charm and back, the record of the last start is false.
      else if (config.isPythons) await stopEtcd(host);
      return runEtcd(host, seat);
    });
  } catch (error) {
    const isPutOff = (error instanceof Unmet || error instanceof SetupError) && !readConfig(host)?.describes(seat);
    if (!isPutOff) throw error;
    await systemctl(host, "start", UNIT);
    if (config.isPythons) throw error;
    report(error instanceof Unmet ? error : blocked(error.message));
    return true;
  }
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
