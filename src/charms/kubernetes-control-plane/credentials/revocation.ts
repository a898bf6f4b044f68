import type { V1Node } from "@kubernetes/client-node";
import { nodeOfUser, nodePath } from "../../../kubernetes/node/name.ts";
import type { Token } from "../../../kubernetes/tokens/token.ts";
import { runApiServer } from "../api-server.ts";
import type { ControlPlane } from "../declarations.ts";
import { endpointOf, isUnit, OWN } from "./claims.ts";
import { openTokenStore } from "./store.ts";

const ENDPOINTS = [OWN, "kube-control", "tokens"];

/**
 * The leader revokes the tokens of units that have left, and deletes their Nodes. It starts from the store, so nothing
 * is missed when leaders change. A unit's absence only raises the question: `goal-state` answers it, or else time does.
 */
export async function revokeDeparted(context: ControlPlane): Promise<void> {
  const { model, host, options, need } = context;
  if (!(await model.unit.isLeader())) return;
  const store = await need(openTokenStore);
  const now = host.clock.now();

  for (const endpoint of ENDPOINTS) {
    const shown = await Promise.all((await model.relations(endpoint)).map((relation) => relation.unitNames()));
    const present = new Set([model.unit.name, ...shown.flat()]);

    for (const token of store.all().filter((token) => endpointOf(token) === endpoint && isUnit(token.owner))) {
      const goal = present.has(token.owner) ? undefined : await model.goalState();
      if (goal?.isDying) return;
      const fate = goal?.fateOf(token.owner, endpoint) ?? "alive";
      const waited = now.getTime() - (token.unclaimedSince ?? now.getTime());

      if (fate === "alive") {
        if (token.unclaimedSince !== undefined) await store.markUnclaimed(token, undefined);
      } else if (fate === "gone" || waited >= options["token-grace-period"]) {
        await dismiss(context, token, fate === "gone");
      } else if (token.unclaimedSince === undefined) {
        await store.markUnclaimed(token, now);
      }
    }
  }
}

/** The token goes last, since it is the only record that the rest is still to do. */
async function dismiss({ relations, need, log }: ControlPlane, token: Token, isProvenGone: boolean): Promise<void> {
  const [api, store] = [await need(runApiServer), await need(openTokenStore)];
  const name = token.purpose.endsWith("/kubelet") && !store.conflictOf(token) ? nodeOfUser(token.user) : undefined;
  const node = name && (await api.get<V1Node>(nodePath(name)));
  if (node && (isProvenGone || !isReady(node))) {
    await api.delete(nodePath(name));
    log.info(`Deleted Node ${name} of ${token.owner}`);
  }

  const endpoint = endpointOf(token);
  const isLast = store.ownedBy(token.owner).filter((other) => endpointOf(other) === endpoint).length === 1;
  if (isLast && (endpoint === "kube-control" || endpoint === "tokens")) await relations[endpoint].forget(token.owner);
  await store.revoke(token, isProvenGone ? "the unit is gone" : "its grace period is over");
}

const isReady = (node: V1Node) =>
  node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
