/** The tokens that a Python charm issued. */

import { isNodeUser } from "../../../interfaces/credential-exchange.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { type Claim, ENDPOINTS, isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import type { ControlPlane } from "../declarations.ts";

/** The Python charms gave every node's kube-proxy this one user. */
const SHARED_PROXY_USER = "system:kube-proxy";

/**
 * Takes over those of this claim, so that they are rotated and revoked like any other. Their Secrets gain labels and
 * annotations, which that charm ignores. It hands a user's token to whoever names the user, so one that a departed unit
 * first asked for goes to the claimant too.
 */
export async function adoptTokens(context: ControlPlane, store: TokenStore, claim: Claim): Promise<void> {
  const { model, event } = context;
  // Only by `update-status` has a leader been shown every subordinate that `goal-state` hides.
  const mayBeUnseen = async (unit: string) =>
    !isNodeUser(claim.user) && event.name !== "update-status" && (await model.goalStateIfKnown())?.mayHide(unit);
  const isAbandoned = async ({ owner }: Token) =>
    isUnit(owner) && !(await mayBeUnseen(owner)) && (await hasLeft(context, owner));
  for (const token of await store.signingInAs(claim.user)) {
    if (!token.purpose && (token.owner === claim.owner || (await isAbandoned(token)))) await store.assign(token, claim);
  }
}

/** Juju cannot vouch for the units of an application that is gone, or in another model: those count unless shown. */
async function hasLeft({ model }: ControlPlane, unit: string): Promise<boolean> {
  const goal = await model.goalStateIfKnown();
  if (!goal || goal.isDying || goal.fateOf(unit) === "alive") return false;
  return !(await model.unitsOn(...ENDPOINTS)).includes(unit);
}

/** Whether a token that this charm has not taken over is one of the cluster's own, and not a user's. */
export const isInheritedByUnits = ({ purpose, owner, user }: Token): boolean =>
  !purpose && (isUnit(owner) || /^system:(kube-|node:|cos:)/.test(user));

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
