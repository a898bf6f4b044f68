import { maintenance, waiting } from "../../../juju/index.ts";
import { poll } from "../../../machine/poll.ts";
import { ELECTION_MS, tolerate } from "../api.ts";
import { type LocalMember, localMember } from "../daemon.ts";
import type { Etcd } from "../declarations.ts";
import { V2Api } from "./v2-api.ts";

/** A unit that dies with the lock holds the others up for this long. */
const LOCK_SECONDS = 150;
const PATIENCE_MS = 3 * 60_000;

/** Runs `restart` under a lock in etcd's v2 store, which needs neither Juju's leader nor a later hook. */
export async function underLock<T>({ host, model }: Etcd, member: LocalMember, restart: () => Promise<T>): Promise<T> {
  const v2 = ({ identity, config }: LocalMember) => new V2Api(host, identity, config.localServer);
  await model.unit.setStatus(maintenance("Waiting for its turn to restart"));
  // The member that has the lock may have led the cluster, so one refusal may mean only an election.
  let refusals = 0;
  const lock = await poll(host.clock, PATIENCE_MS, async () => {
    const isTaken = await v2(member).lock(LOCK_SECONDS).catch(tolerate);
    refusals = isTaken === undefined ? refusals + 1 : 0;
    return isTaken ? "taken" : refusals >= 3 && "needless";
  });
  if (!lock) throw waiting("Waiting for another member to finish its restart");
  if (lock === "needless") return restart();

  try {
    await model.unit.setStatus(maintenance("Restarting etcd"));
    return await restart();
  } finally {
    const api = v2(localMember(host) ?? member);
    await poll(host.clock, ELECTION_MS, () => api.unlock().then(() => true, tolerate));
  }
}
