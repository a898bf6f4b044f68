import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { oneLine } from "../../machine/messages.ts";
import { type Unmet, waiting } from "../status.ts";
import { HookToolError, query } from "./call.ts";

const statuses = v.nullish(v.record(v.string(), v.object({ status: v.string() })), {});

const schema = v.object({ units: statuses, relations: v.nullish(v.record(v.string(), statuses), {}) });

/** `relations` maps each endpoint to the applications and the units on its far side. */
export type GoalStateReport = v.InferOutput<typeof schema>;

/** It can fail for good, as after an offer was removed uncleanly, so a failure is a need that is not met. */
export async function goalState(host: Host): Promise<GoalStateReport | Unmet> {
  try {
    return await query(host, "goal-state", [], schema);
  } catch (error) {
    if (!(error instanceof HookToolError)) throw error;
    return waiting(`Juju cannot say which units exist, so none is cleaned up after (${oneLine(error.message)})`);
  }
}
