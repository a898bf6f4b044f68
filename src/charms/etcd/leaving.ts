import { maintenance } from "../../juju/index.ts";
import { unitMessages } from "../../juju/tools/unit.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { poll } from "../../machine/poll.ts";
import { activeState, systemctl } from "../../machine/systemd.ts";
import { identityPaths } from "../../pki/store.ts";
import { requireQuorum, tolerate } from "./api.ts";
import { type LocalMember, localMember, pauseEtcd, stopEtcd } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { TLS_DIRECTORY, UNIT } from "./paths.ts";
import { removeKicker } from "./python/kicker.ts";
import { V2Api } from "./python/v2-api.ts";
import { hasClients } from "./sockets.ts";
import { handOverLeadership, surveyVoters } from "./voters.ts";

/** Long enough for three API servers to restart in turn. */
const DRAIN_MS = 3 * 60_000;
const PATIENCE_MS = 2 * 60_000;

/** Gives up this member's seat. Its data stays on the machine; its keys do not. */
export async function leaveCluster(context: Etcd): Promise<void> {
  const { host, model } = context;
  const member = localMember(host);
  if (member && (await mayOthersStay(context))) {
    await awaitClients(context, member);
    await model.unit.setStatus(maintenance("Leaving the cluster"));
    const { config, identity } = member;
    const leave = () =>
      config.isPythons ? new V2Api(host, identity, config.localServer).leave(config.name) : giveUpSeat(context, member);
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

/** Without `goal-state`, the leader can still see that it is the last unit, and so that the whole application is going. */
async function mayOthersStay({ host, model }: Etcd): Promise<boolean> {
  const goal = await model.goalStateIfKnown();
  if (goal) return goal.plannedUnits.length > 0;
  return !(await model.unit.isLeader()) || Object.keys(await unitMessages(host)).length > 1;
}

/** The other units no longer name this member to clients. One that has to stay up for its removal cannot be drained. */
async function awaitClients({ host, model, log }: Etcd, { config }: LocalMember): Promise<void> {
  if (!hasClients(host, config.server.port)) return;
  await model.unit.setStatus(maintenance("Waiting for clients to move to the other members"));
  const haveMoved = await poll(host.clock, DRAIN_MS, async () => !hasClients(host, config.server.port));
  if (!haveMoved) log.warn("Leaving although clients are still connected");
}

/**
 * A member that is removed while it runs goes on taking calls that it can never answer, so it stops first. Only where the
 * others need its vote, as of two members, does it stay up for its own removal.
 */
async function giveUpSeat(context: Etcd, member: LocalMember): Promise<boolean> {
  const { host } = context;
  const { header, isLearner } = await member.api.status();
  if (isLearner) return true;
  const voters = await surveyVoters(context, member);
  if (voters.count === 1) return false;
  await handOverLeadership(host, member, voters);
  // Nothing shows that a dying unit is being forced, and may vanish within a minute. So the quorum that this member leaves
  // behind must not depend on one: it takes them out first, and counts again.
  const [leaver] = voters.leavers;
  const wouldDependOnLeavers = voters.reliable.length > 0 && voters.reliable.length <= (voters.count - 1) / 2;
  if (leaver && wouldDependOnLeavers) return member.api.remove(leaver).then(() => giveUpSeat(context, member));
  // Without `goal-state`, any of the others may be about to stop too.
  const isNeeded = !voters.keepQuorumAlone || !(await context.model.goalStateIfKnown());
  if (isNeeded) return member.api.remove(header.member_id).then(() => true);

  await pauseEtcd(host);
  const servers = voters.reliable.map(({ server }) => server);
  const remove = async () => {
    const api = await requireQuorum(host, member.identity, servers, header.cluster_id);
    if ((await api.members()).some(({ ID }) => ID === header.member_id)) await api.remove(header.member_id);
    return true;
  };
  if (await poll(host.clock, PATIENCE_MS, () => remove().catch(tolerate))) return true;
  // The others have lost their quorum since, and this member may give it back.
  await systemctl(host, "start", UNIT);
  return false;
}
