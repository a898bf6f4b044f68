import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { query } from "./call.ts";

const statuses = v.nullish(v.record(v.string(), v.object({ status: v.string() })), {});

const schema = v.object({ units: statuses, relations: v.nullish(v.record(v.string(), statuses), {}) });

/** `relations` maps each endpoint to the applications and the units on its far side. */
export type GoalStateReport = v.InferOutput<typeof schema>;

export function goalState(host: Host): Promise<GoalStateReport> {
  return query(host, "goal-state", [], schema);
}
