import { maintenance, waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { readHttpsUrls } from "../../net/url.ts";
import { ELECTION_MS, isServing, tolerate } from "./api.ts";
import { type LocalMember, localMember } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { V2Api } from "./python/v2-api.ts";

/** "restart" in ASCII. */
const LEASE = "32199693893202548";
/** A unit that dies in its turn holds the others up for this long. */
const TURN_SECONDS = 150;
const PATIENCE_MS = 3 * 60_000;

/**
 * Runs `restart` while no other member restarts. Juju tells all units of a change at once, so etcd itself keeps the lock.
 * A member that has no quorum takes no turn: it cannot cost the cluster anything.
 */
export async function inTurn<T>(context: Etcd, restart: () => Promise<T>): Promise<T> {
  const { host, model } = context;
  const member = localMember(host);
  if (!member) return restart();
  await model.unit.setStatus(maintenance("Waiting for its turn to restart"));
  const isPythons = member.config.isPythons;
  const lockOf = ({ api, identity, config }: LocalMember) => {
    const v2 = new V2Api(host, identity, config.localServer);
    return isPythons
      ? { take: () => v2.lock(TURN_SECONDS), release: () => v2.unlock() }
      : { take: () => api.grantLease(LEASE, TURN_SECONDS), release: () => api.revokeLease(LEASE) };
  };

  // The member that has the turn may have led the cluster, so one refusal may mean only an election.
  let refusals = 0;
  const turn = await poll(host.clock, PATIENCE_MS, async () => {
    const isTaken = await lockOf(member).take().catch(tolerate);
    refusals = isTaken === undefined ? refusals + 1 : 0;
    return isTaken ? "taken" : refusals >= 3 && "needless";
  });
  if (!turn) throw waiting("Waiting for another member to finish its restart");
  if (turn === "needless") return restart();

  try {
    // The Python charm never removes a dead member, and this one can only once it has restarted.
    if (!isPythons && !(await poll(host.clock, ELECTION_MS, () => canBeSpared(context, member)))) {
      throw waiting("Waiting to restart: with other members down, that would cost the cluster its quorum");
    }
    await model.unit.setStatus(maintenance("Restarting etcd"));
    return await restart();
  } finally {
    const lock = lockOf(localMember(host) ?? member);
    await poll(host.clock, ELECTION_MS, () => lock.release().then(() => true, tolerate));
  }
}

/** Of one or two members, none ever can be, so that is no reason to wait. */
async function canBeSpared({ host }: Etcd, { api, identity, config }: LocalMember): Promise<boolean> {
  const voters = (await api.members().catch(tolerate))?.filter(({ isLearner }) => !isLearner);
  if (!voters) return false;
  let othersUp = 0;
  for (const { name, clientURLs } of voters) {
    const [server] = readHttpsUrls(clientURLs);
    if (name !== config.name && server && (await isServing(host, identity, server))) othersUp++;
  }
  return voters.length <= 2 || othersUp > voters.length / 2;
}
