import { maintenance } from "../../juju/index.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { poll } from "../../machine/poll.ts";
import { activeState } from "../../machine/systemd.ts";
import { identityPaths } from "../../pki/store.ts";
import { type EtcdApi, tolerate } from "./api.ts";
import { localMember, stopEtcd } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { TLS_DIRECTORY, UNIT } from "./paths.ts";
import { removeKicker } from "./python/kicker.ts";
import { V2Api } from "./python/v2-api.ts";

const PATIENCE_MS = 2 * 60_000;

/**
 * Gives up this member's seat while it can still vote for that: of two members, the survivor could not do it alone.
 * Its data stays on the machine; its keys do not.
 */
export async function leaveCluster({ host, model }: Etcd): Promise<void> {
  const member = localMember(host);
  if (member && (await model.goalState()).plannedUnits.length > 0) {
    await model.unit.setStatus(maintenance("Leaving the cluster"));
    const { config, identity, api } = member;
    const leave = () =>
      config.isPythons ? new V2Api(host, identity, config.localServer).leave(config.name) : giveUpSeat(api);
    // etcd exits once it is removed, and one that is not running has no vote to lose.
    const hasLeft = async () => (await activeState(host, UNIT)) !== "active" || leave().catch(tolerate);
    if (!(await poll(host.clock, PATIENCE_MS, hasLeft))) {
      // Failing is the only way to keep Juju from destroying the machine. It retries the hook by itself.
      throw new Error(
        "The cluster would lose its quorum or its data without this member. Bring the other units up, or remove this one with --force",
      );
    }
  }
  await stopEtcd(host);
  await removeKicker(host);
  const { server, client } = identityPaths(TLS_DIRECTORY);
  for (const { key } of [server, client]) ensureAbsent(host.files, key);
}

async function giveUpSeat(local: EtcdApi): Promise<boolean> {
  const { header, leader, isLearner } = await local.status();
  if (isLearner) return true;
  const heir = (await local.members()).find(({ ID, isLearner }) => ID !== header.member_id && !isLearner);
  if (!heir) return false;
  // Saves the cluster an election. If the heir is down it gets one anyway.
  if (leader === header.member_id) await local.transferLeadership(heir.ID).catch(tolerate);
  await local.remove(header.member_id);
  return true;
}
