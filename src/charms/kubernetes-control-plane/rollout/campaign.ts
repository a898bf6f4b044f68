/** An upgrade or a reboot of the whole cluster. It is kept in peer data, so that any leader can go on with it. */
import * as v from "valibot";
import { type Order, orderSchema } from "../../../interfaces/kube-control/index.ts";
import { readJson } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";

/** Stages that are no application. No application's name has a space. */
export const SNAPSHOT = "the snapshot";
export const ADDONS = "the add-ons";

const campaignSchema = v.object({
  ...v.omit(orderSchema, ["isDue"]).entries,
  /** Those two and applications, this one among them. */
  stages: v.array(v.string()),
  /** How many are over. */
  at: v.number(),
  isPaused: v.boolean(),
  /** The track that `channel` was on. An upgrade ends if the option leaves it. */
  track: v.string(),
});
export type Campaign = v.InferOutput<typeof campaignSchema>;

export const readCampaign = async ({ relations }: ControlPlane): Promise<Campaign | undefined> =>
  readJson(campaignSchema, (await relations.peer.shared())["campaign.v1"]);

export const writeCampaign = ({ relations }: ControlPlane, campaign: Campaign | undefined): Promise<void> =>
  relations.peer.share({ "campaign.v1": JSON.stringify(campaign) });

export function orderFor(campaign: Campaign | undefined, app: string): Order | undefined {
  if (!campaign?.stages.includes(app)) return undefined;
  const { id, attempt, task, stages, at, isPaused } = campaign;
  return { id, attempt, task, isDue: !isPaused && stages.indexOf(app) <= at };
}

export const ownOrder = async (context: ControlPlane): Promise<Order | undefined> =>
  orderFor(await readCampaign(context), context.model.app.name);
