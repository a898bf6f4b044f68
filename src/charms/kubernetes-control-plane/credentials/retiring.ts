import { isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { runControllerManager, runScheduler } from "../controllers.ts";
import type { ControlPlane } from "../declarations.ts";
import { writeAdminKubeconfig, writeKubeconfigs } from "../kubeconfigs.ts";
import { runProxy } from "../node/daemons.ts";
import { openAgenda, surveyTokens } from "./agenda.ts";
import { endpointOf, OWN } from "./claims.ts";
import { revokeExpired } from "./expiry.ts";
import { revokeDisowned } from "./inherited.ts";
import { serveCredentials } from "./issuing.ts";
import { obtainOwnAccess } from "./own.ts";

/** Tells the leader which tokens this unit runs on, once everything that holds one has been given it. */
export async function confirmOwnTokens({ relations, need }: ControlPlane): Promise<void> {
  for (const user of [writeKubeconfigs, runControllerManager, runScheduler, runProxy]) await need(user);
  await need(writeAdminKubeconfig);
  await relations.peer.announceTokensInUse(
    Object.values(await need(obtainOwnAccess)).map(({ secretName }) => secretName),
  );
}

/**
 * The leader revokes a token that a newer one replaces, but only once whoever used it has moved on. Resolves to the
 * units that are yet to, and will not say when they have.
 */
export async function retireReplacedTokens(context: ControlPlane): Promise<string[]> {
  if (!(await context.model.unit.isLeader())) return [];
  const hasEveryone = !(await context.need(openAgenda)).units;
  if (hasEveryone) {
    const store = await context.need(surveyTokens);
    await revokeDisowned(context, store);
    await revokeExpired(context, store);
  }
  const own = hasEveryone ? await retireOwn(context) : [];
  return [...own, ...(await retireRequesters(context))];
}

async function retireRequesters({ host, options, need }: ControlPlane): Promise<string[]> {
  const store = await need(surveyTokens);
  const awaited: string[] = [];
  for (const { requester, tokens, isInUse } of (await need(serveCredentials)).grants) {
    const { owner, relation, requestId } = requester;
    const replaced = store
      .ownedBy(owner)
      .filter((token) => endpointOf(token) === relation.endpoint && !tokens.includes(token));
    // Older requirers cannot say what they use, so they are given the grace period to catch up.
    const age = host.clock.now().getTime() - Math.max(...tokens.map(({ issuedAt }) => issuedAt));
    if (requestId ? isInUse : age >= options["token-grace-period"]) {
      for (const token of replaced) await store.revoke(token, "it was replaced");
    } else if (!requestId && replaced.length > 0) {
      awaited.push(owner);
    }
  }
  return awaited;
}

async function retireOwn({ model, relations, need }: ControlPlane): Promise<string[]> {
  const store = await need(surveyTokens);
  const own = store.all().filter((token) => endpointOf(token) === OWN);
  // An adopted token's replacement is generation 1, as a first token is.
  const isReplacement = (token: Token) =>
    token.generation > 1 ||
    (token.generation === 1 &&
      own.some(
        ({ owner, purpose, generation }) => owner === token.owner && purpose === token.purpose && generation === 0,
      ));
  const replacements = own.filter((token) => isReplacement(token) && token === store.newest(token));
  await relations.peer.share({
    "tokens-marker": fingerprint(replacements.map(({ name }) => name).sort()).slice(0, 16),
  });

  const awaited: string[] = [];
  for (const token of own) {
    const newest = store.newest(token);
    // Python may have minted one token twice, and either copy may be in a kubeconfig that somebody took away.
    if (!newest || newest.generation === token.generation) continue;
    const goal = await model.goalState();
    const users = isUnit(token.owner) ? [token.owner] : goal.plannedUnits;
    const peers = await relations.peer.everyone();
    const behind = users.filter(
      (user) => !peers.some(({ unit, tokensInUse }) => unit === user && tokensInUse.includes(newest.name)),
    );
    if (!goal.isDying && behind.length === 0) await store.revoke(token, "it was replaced");
    // A unit gets no event for its own data.
    if (behind.includes(model.unit.name)) awaited.push(model.unit.name);
  }
  return awaited;
}
