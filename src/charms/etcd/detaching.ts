import { isSetback } from "../../juju/status.ts";
import { type Config, readConfig } from "./config.ts";
import { memberOn, runEtcd } from "./daemon.ts";
import { findData, moveData } from "./data.ts";
import type { Etcd } from "./declarations.ts";
import { leaveCluster } from "./leaving.ts";
import { DEFAULT_DATA, VOLUME_DATA } from "./paths.ts";
import { underLock } from "./python/lock.ts";
import { checkSeat, describeSeat } from "./seat.ts";
import { stepBack } from "./turns.ts";
import { unmountVolume } from "./volume.ts";

/** A unit that stays takes its data off the volume. One that is being removed leaves it there, for a later deployment. */
export async function releaseVolume(context: Etcd): Promise<void> {
  const { host, model } = context;
  const config = readConfig(host);
  try {
    if (config && findData(host, config) === VOLUME_DATA) {
      // If Juju cannot say, the data is moved, which leaves a copy set aside on the volume.
      if ((await model.goalStateIfKnown())?.isDying) await leaveCluster(context);
      else await moveOff(context, config);
    }
    await unmountVolume(host);
  } catch (error) {
    if (!isSetback(error)) throw error;
    // Failing is the only way to keep Juju from taking the volume. It retries the hook by itself.
    throw new Error(`The volume is still in use. ${error.message}`);
  }
}

/** A hook that fails publishes nothing, so it cannot queue for a turn. */
async function moveOff(context: Etcd, config: Config): Promise<void> {
  const seat = await describeSeat(context, config.token, DEFAULT_DATA);
  checkSeat(context, seat);
  const member = memberOn(context.host, config, seat.identity);
  await underLock(context, member, async () => {
    if (await member.api.hasQuorum()) await stepBack(context, member);
    await moveData(context, VOLUME_DATA, seat);
    await runEtcd(context.host, seat);
  });
}
