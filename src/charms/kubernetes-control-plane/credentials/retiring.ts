import { fingerprint } from "../../../machine/fingerprint.ts";
import { runControllerManager, runScheduler } from "../controllers.ts";
import type { ControlPlane } from "../declarations.ts";
import { writeAdminKubeconfig, writeKubeconfigs } from "../kubeconfigs.ts";
import { runProxy } from "../node.ts";
import { endpointOf, isUnit, OWN } from "./claims.ts";
import { serveCredentials } from "./issuing.ts";
import { obtainOwnAccess } from "./own.ts";
import { openTokenStore } from "./store.ts";

/** Tells the leader which tokens this unit runs on, once everything that holds one has been given it. */
export async function confirmOwnTokens({ relations, need }: ControlPlane): Promise<void> {
  for (const user of [writeKubeconfigs, runControllerManager, runScheduler, runProxy]) await need(user);
  await need(writeAdminKubeconfig);
  await relations.peer.announceTokensInUse(
    Object.values(await need(obtainOwnAccess)).map(({ secretName }) => secretName),
  );
}

/** The leader revokes a token that a newer one replaces, but only once whoever used it has moved on. */
export async function retireReplacedTokens(context: ControlPlane): Promise<void> {
  if (!(await context.model.unit.isLeader())) return;
  await retireRequesters(context);
  await retireOwn(context);
}

async function retireRequesters({ host, options, need }: ControlPlane): Promise<void> {
  const store = await need(openTokenStore);
  for (const { requester, tokens, isInUse } of await need(serveCredentials)) {
    // Older requirers cannot say what they use, so they are given the grace period to catch up.
    const age = host.clock.now().getTime() - Math.max(...tokens.map(({ issuedAt }) => issuedAt));
    if (!(requester.requestId ? isInUse : age >= options["token-grace-period"])) continue;
    for (const token of store.ownedBy(requester.owner)) {
      if (endpointOf(token) === requester.relation.endpoint && !tokens.includes(token))
        await store.revoke(token, "it was replaced");
    }
  }
}

async function retireOwn({ model, relations, need }: ControlPlane): Promise<void> {
  const store = await need(openTokenStore);
  const own = store.all().filter((token) => endpointOf(token) === OWN);
  const replacements = own.filter((token) => token.generation > 1 && token === store.newest(token));
  await relations.peer.share({
    "tokens-marker": fingerprint(replacements.map(({ name }) => name).sort()).slice(0, 16),
  });

  for (const token of own) {
    const newest = store.newest(token);
    if (!newest || newest === token) continue;
    const goal = await model.goalState();
    const users = isUnit(token.owner) ? [token.owner] : goal.plannedUnits;
    const peers = await relations.peer.everyone();
    const hasMovedOn = (user: string) =>
      peers.some(({ unit, tokensInUse }) => unit === user && tokensInUse.includes(newest.name));
    if (!goal.isDying && users.every(hasMovedOn)) await store.revoke(token, "it was replaced");
  }
}
