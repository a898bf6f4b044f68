/**
 * Which units have been refreshed from a Python charm. What a unit once wrote in peer data does not tell, since a refresh
 * back leaves it there. So the leader names the last time that Python ran, and each unit of this charm repeats that.
 */
import type { Context } from "./context.ts";
import { pythonLastRan } from "./python-state.ts";

const KEY = "charm.v1.roll-call";

export function rollCall(peerEndpoint: string) {
  const callOf = (context: Context) => pythonLastRan(context)?.toString();
  return {
    /** A step for every unit. */
    async answerRollCall(context: Context): Promise<void> {
      for (const peers of await context.model.relations(peerEndpoint)) {
        const call = callOf(context);
        if (call && (await context.model.unit.isLeader())) peers.ownApp.update({ [KEY]: call });
        peers.ownUnit.update({ [KEY]: (await peers.appData())[KEY] });
      }
    },

    /** For the leader: the other units that have not answered. */
    async absentees(context: Context): Promise<string[]> {
      const [peers] = await context.model.relations(peerEndpoint);
      const call = callOf(context) ?? (await peers?.appData())?.[KEY];
      return ((await peers?.units()) ?? []).filter(({ data }) => data[KEY] !== call).map(({ name }) => name);
    },
  };
}
