/** The tokens that a Python charm issued. */
import { isNodeUser } from "../../../interfaces/credential-exchange.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { type Claim, isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import type { ControlPlane } from "../declarations.ts";
import { ENDPOINTS } from "./claims.ts";

/** The Python charms gave every node's kube-proxy this one user. */
const SHARED_PROXY_USER = "system:kube-proxy";

export function adoptTokens(context: ControlPlane, store: TokenStore, claim: Claim): Promise<void> {
  const { model, event } = context;
  // Only by `update-status` has a leader been shown every subordinate that `goal-state` hides.
  const mayBeUnseen = async (unit: string) =>
    !isNodeUser(claim.user) && event.name !== "update-status" && (await model.goalStateIfKnown())?.mayHide(unit);
  return store.adopt(claim, async (unit) => !(await mayBeUnseen(unit)) && hasLeft(context, unit));
}

/** Juju cannot vouch for the units of an application that is gone, or in another model: those count unless shown. */
async function hasLeft({ model }: ControlPlane, unit: string): Promise<boolean> {
  const goal = await model.goalStateIfKnown();
  if (!goal || goal.isDying || goal.fateOf(unit) === "alive") return false;
  const relations = (await Promise.all(ENDPOINTS.map(model.relations))).flat();
  return !(await Promise.all(relations.map((relation) => relation.unitNames()))).flat().includes(unit);
}

/** Starts the grace period of those that no unit has a claim to: the shared one, and those of units that have left. */
export async function disownInherited(context: ControlPlane, store: TokenStore): Promise<number> {
  const isSpare = async ({ user, owner }: Token) =>
    user === SHARED_PROXY_USER || (isUnit(owner) && (await hasLeft(context, owner)));
  let count = 0;
  for (const token of store.all()) {
    if (token.purpose || token.unclaimedSince !== undefined || !(await isSpare(token))) continue;
    await store.markUnclaimed(token, context.host.clock.now());
    count++;
  }
  return count;
}

export async function revokeDisowned({ host, options }: ControlPlane, store: TokenStore): Promise<void> {
  const cutoff = host.clock.now().getTime() - options["token-grace-period"];
  for (const token of store.all()) {
    if (!token.purpose && token.unclaimedSince !== undefined && token.unclaimedSince <= cutoff)
      await store.revoke(token, "its grace period is over");
  }
}
