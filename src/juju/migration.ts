import { type Action, ActionFailure, defineAction, requireLeader } from "./action.ts";
import type { Context } from "./context.ts";

export interface Migration<C> {
  /** What is lost, to complete the description's "It deletes …". */
  readonly deletes: string;
  /** The units of this application that have not shown themselves to run this charm. */
  stragglers(context: C): Promise<readonly string[]>;
  /** Deletes what is kept for the way back, once its copies are safe. Resolves to the names of what there was. */
  finish(context: C): Promise<readonly string[]>;
}

/** The `finish-migration` action of a charm that has taken over from a Python one. It is safe to repeat. */
export function finishMigration<C extends Context>({ deletes, stragglers, finish }: Migration<C>): Action<C> {
  return defineAction({
    description: `Close the way back to the Python charm. It deletes ${deletes}. Run it on the leader.`,
    reconcile: true,
    async run(context: C) {
      await requireLeader(context);
      const behind = await stragglers(context);
      if (behind.length > 0) throw new ActionFailure(`Not every unit runs this charm yet: ${behind.join(", ")}`);
      return { result: describeDeletion(await finish(context)) };
    },
  });
}

export const describeDeletion = (deleted: readonly string[]): string =>
  deleted.length > 0 ? `Deleted ${deleted.join(", ")}` : "Nothing was kept for a Python charm";
