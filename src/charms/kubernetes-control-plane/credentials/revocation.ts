import type { V1Node } from "@kubernetes/client-node";
import { nodeOfUser, nodePath } from "../../../kubernetes/node/name.ts";
import { isNodeReady } from "../../../kubernetes/skew.ts";
import { isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import { runApiServer } from "../api-server.ts";
import type { ControlPlane } from "../declarations.ts";
import { openAgenda, surveyTokens } from "./agenda.ts";
import { ENDPOINTS, endpointOf } from "./claims.ts";

/**
 * The leader revokes the tokens of units that have left, and deletes their Nodes. It starts from the store, so nothing
 * is missed when leaders change. A unit's absence only raises the question: `goal-state` answers it, or else time does.
 * Resolves to the absent units that keep their tokens for now.
 */
export async function revokeDeparted(context: ControlPlane): Promise<string[]> {
  const { model, host, options, need } = context;
  if (!(await model.unit.isLeader())) return [];
  const store = await need(surveyTokens);
  const { includes } = await need(openAgenda);
  const now = host.clock.now();
  const absent: string[] = [];

  for (const endpoint of ENDPOINTS) {
    const held = store.all().filter((token) => endpointOf(token) === endpoint && includes(token.owner));
    if (held.length === 0) continue;
    const shown = await Promise.all((await model.relations(endpoint)).map((relation) => relation.unitNames()));
    const present = new Set([model.unit.name, ...shown.flat()]);

    for (const token of held.filter(({ owner }) => isUnit(owner))) {
      const goal = present.has(token.owner) ? undefined : await model.goalState();
      if (goal?.isDying) return [];
      const fate = goal?.fateOf(token.owner, endpoint) ?? "alive";
      const waited = now.getTime() - (token.unclaimedSince ?? now.getTime());

      if (fate === "alive") {
        if (token.unclaimedSince !== undefined) await store.markUnclaimed(token, undefined);
      } else if (fate === "gone" || waited >= options["token-grace-period"]) {
        await dismiss(context, token, fate === "gone");
        continue;
      } else if (token.unclaimedSince === undefined) {
        await store.markUnclaimed(token, now);
      }
      if (goal) absent.push(token.owner);
    }
  }
  return absent;
}

/** The token goes last, since it is the only record that the rest is still to do. */
async function dismiss({ relations, need, log }: ControlPlane, token: Token, isProvenGone: boolean): Promise<void> {
  const [api, store] = [await need(runApiServer), await need(surveyTokens)];
  const holdsName = token.purpose.endsWith("/kubelet") && !(await store.conflictOf(token));
  const name = holdsName ? nodeOfUser(token.user) : undefined;
  const node = name && (await api.get<V1Node>(nodePath(name)));
  if (node && (isProvenGone || !isNodeReady(node))) {
    await api.delete(nodePath(name));
    log.info(`Deleted Node ${name} of ${token.owner}`);
  }

  const endpoint = endpointOf(token);
  const isLast = store.ownedBy(token.owner).filter((other) => endpointOf(other) === endpoint).length === 1;
  if (isLast && (endpoint === "kube-control" || endpoint === "tokens")) await relations[endpoint].forget(token.owner);
  await store.revoke(token, isProvenGone ? "the unit is gone" : "its grace period is over");
}
