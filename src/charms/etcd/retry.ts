import { waiting } from "../../juju/index.ts";
import type { Clock } from "../../machine/host.ts";
import { poll } from "../../machine/poll.ts";
import { EtcdError } from "./api.ts";

const PATIENCE_MS = 60_000;

/**
 * etcd refuses a change of members while another is under way, and for five seconds after. This repeats `attempt`
 * until etcd accepts, or else stops the step with etcd's reason. `goal` completes "Waiting to …".
 */
export async function insist<T>(clock: Clock, goal: string, attempt: () => Promise<T>): Promise<T> {
  let reason = "";
  const done = await poll(clock, PATIENCE_MS, async () => {
    try {
      return { result: await attempt() };
    } catch (error) {
      if (!(error instanceof EtcdError)) throw error;
      reason = error.message;
      return undefined;
    }
  });
  if (!done) throw waiting(`Waiting to ${goal}: ${reason}`);
  return done.result;
}
