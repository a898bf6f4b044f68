/** Which Kubernetes the workers follow, and what the control plane's leader has all nodes do in turn. */
import * as v from "valibot";
import { type Bag, readUntrustedJson } from "../../juju/index.ts";

export const RELEASE = "release.v1";
export const ORDER = "order.v1";
export const HABITS = "habits.v1";
export const PROGRESS = "progress.v1";

const release = v.object({
  version: v.pipe(v.string(), v.regex(/^\d+\.\d+[\w.+-]*$/)),
  /** Its track is always the minor version. */
  channel: v.pipe(v.string(), v.regex(/^\d+\.\d+\/[a-z]+$/)),
});
/** What an API server runs. Workers are told of the oldest. */
export type Release = v.InferOutput<typeof release>;
export const readRelease = (bag: Bag): Release | undefined => readUntrustedJson(release, bag[RELEASE]);

export const orderSchema = v.object({
  id: v.string(),
  /** Counts each time that the operator has resumed it. What has failed is then tried again. */
  attempt: v.number(),
  task: v.variant("name", [
    v.object({ name: v.literal("upgrade"), series: v.string() }),
    v.object({ name: v.literal("reboot"), onlyRequired: v.boolean(), force: v.boolean() }),
  ]),
  /** Otherwise it is paused, or has yet to reach the application. */
  isDue: v.boolean(),
});
export type Order = v.InferOutput<typeof orderSchema>;
export const readOrder = (bag: Bag): Order | undefined => readUntrustedJson(orderSchema, bag[ORDER]);

const word = v.pipe(v.string(), v.regex(/^[\w./% -]{0,100}$/));
const habits = v.object({ channel: word, batch: word });
/** A worker's options, for the plan. One that sends none takes no orders. */
export type Habits = v.InferOutput<typeof habits>;
export const readHabits = (bag: Bag): Habits | undefined => readUntrustedJson(habits, bag[HABITS]);

const progress = v.object({ id: v.string(), outcome: v.picklist(["done", "failed"]) });
/** How an order has ended on one unit. */
export type Progress = v.InferOutput<typeof progress>;
export const readProgress = (bag: Bag): Progress | undefined => readUntrustedJson(progress, bag[PROGRESS]);
