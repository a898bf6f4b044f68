import { maintenance, turns, waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { ELECTION_MS, tolerate } from "./api.ts";
import { type LocalMember, localMember } from "./daemon.ts";
import type { Etcd } from "./declarations.ts";
import { underLock } from "./python/lock.ts";
import { handOverLeadership, surveyVoters } from "./voters.ts";

export const { myTurn, passTurn } = turns("cluster");

/** Stops the step until the member, which has a quorum, may restart. Then does `work`, whose failure halts the rollout. */
export async function withTurn<T>(context: Etcd, member: LocalMember, work: () => Promise<T>): Promise<T> {
  const turn = await context.need(myTurn);
  await turn.take(() => stepBack(context, member));
  return work().catch((error) => {
    turn.halt();
    throw error;
  });
}

/** Runs `restart` while no other member restarts. One that has no quorum takes no turn: it cannot cost the cluster anything. */
export async function inTurn<T>(context: Etcd, restart: () => Promise<T>): Promise<T> {
  const { host } = context;
  const member = localMember(host);
  if (!member) return restart();
  // The leader may still run the Python charm, which grants no turns.
  if (member.config.isPythons) return underLock(context, member, restart);
  const hasQuorum = await poll(host.clock, ELECTION_MS, () => member.api.hasQuorum());
  return hasQuorum ? withTurn(context, member, restart) : restart();
}

/** Makes sure that the others can do without this member. Of one or two, none ever can, so that is no reason to wait. */
export async function stepBack(context: Etcd, member: LocalMember): Promise<void> {
  const { host, model } = context;
  const voters = await poll(host.clock, ELECTION_MS, async () => {
    const voters = await surveyVoters(context, member).catch(tolerate);
    return voters && (voters.count <= 2 || voters.keepQuorumAlone) && voters;
  });
  if (!voters) throw waiting("Waiting to restart: with other members down, that would cost the cluster its quorum");
  await model.unit.setStatus(maintenance("Restarting etcd"));
  await handOverLeadership(host, member, voters);
}
