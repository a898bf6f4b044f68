import type { V1Node } from "@kubernetes/client-node";
import { isNodeUser } from "../../../interfaces/credential-exchange.ts";
import type { Due } from "../../../juju/index.ts";
import { oncePer } from "../../../juju/model/memo.ts";
import { isVacating, removeNodes } from "../../../kubernetes/node/draining.ts";
import { nodeOfUser, nodePath, userOfNode } from "../../../kubernetes/node/name.ts";
import { isNodeReady } from "../../../kubernetes/skew.ts";
import { ENDPOINTS, endpointOf, isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { openTokenStore } from "./tokens.ts";

interface Dismissal {
  readonly token: Token;
  /** Otherwise its grace period is over. */
  readonly isProvenGone: boolean;
}

/**
 * The leader revokes the tokens of units that have left, once it has drained and deleted their Nodes. It starts from
 * the store, so nothing is missed when leaders change. A unit's absence only raises the question: `goal-state` answers
 * it for a node, or else time does. Any other requirer always gets that time, since it departs before its `stop` hook
 * deletes what it deployed. Resolves to the absent units that keep their tokens for now.
 */
export async function revokeDeparted(context: ControlPlane, { includes }: Due): Promise<string[]> {
  const { model, host, options, need } = context;
  const store = await need(openTokenStore);
  const now = host.clock.now();
  const absent: string[] = [];
  const dismissals: Dismissal[] = [];

  /** A node that is being removed drains itself, but may not delete its Node. */
  const hasVacated = oncePer(async (owner: string) => {
    const name = nodeOfUser(store.ownedBy(owner).findLast(({ user }) => nodeOfUser(user))?.user ?? "");
    const node = name && (await (await need(runApiServer)).get<V1Node>(nodePath(name)));
    return !!node && isVacating(node);
  });

  for (const endpoint of ENDPOINTS) {
    const held = store.all().filter((token) => endpointOf(token) === endpoint && includes(token.owner));
    if (held.length === 0) continue;
    const present = new Set([model.unit.name, ...(await model.unitsOn(endpoint))]);

    for (const token of held.filter(({ owner }) => isUnit(owner))) {
      const goal = present.has(token.owner) ? undefined : await model.goalState();
      if (goal?.isDying) return [];
      const isNode = store.ownedBy(token.owner).some(({ user }) => isNodeUser(user));
      const fate = goal?.fateOf(token.owner, endpoint, { isPrincipal: isNode }) ?? "alive";
      const isProvenGone = isNode && (fate === "gone" || (fate === "unknown" && (await hasVacated(token.owner))));
      const waited = now.getTime() - (token.unclaimedSince ?? now.getTime());

      if (fate === "alive") {
        if (token.unclaimedSince !== undefined) await store.markUnclaimed(token, undefined);
      } else if (isProvenGone || waited >= options["token-grace-period"]) {
        dismissals.push({ token, isProvenGone });
        continue;
      } else if (token.unclaimedSince === undefined) {
        await store.markUnclaimed(token, now);
      }
      if (goal) absent.push(token.owner);
    }
  }

  // The tokens go last: pods need their kubelet in order to leave, and nothing else records what is still to do.
  await removeNodesOf(context, dismissals);
  // Should the hook die here, what is left must still show that its owner was a node.
  const marksNode = ({ token }: Dismissal) => Number(isNodeUser(token.user));
  for (const dismissal of dismissals.toSorted((a, b) => marksNode(a) - marksNode(b))) await revoke(context, dismissal);
  return absent;
}

async function removeNodesOf(context: ControlPlane, dismissals: readonly Dismissal[]): Promise<void> {
  const [api, store] = [await context.need(runApiServer), await context.need(openTokenStore)];
  const nodes = new Map<string, V1Node>();
  for (const { token, isProvenGone } of dismissals) {
    const holdsName = token.purpose.endsWith("/kubelet") && !(await store.rivalOf(token));
    const name = holdsName ? nodeOfUser(token.user) : undefined;
    const node = name && (await api.get<V1Node>(nodePath(name)));
    if (node && (isProvenGone || !isNodeReady(node) || isVacating(node))) nodes.set(name, node);
  }
  const hasLostKubelet = ({ token }: Dismissal) =>
    token.purpose.endsWith("/proxy") && !store.ownedBy(token.owner).some(({ user }) => nodeOfUser(user));
  // With that token deleted by hand, only the mark that the unit left on its Node tells which one that was.
  if (dismissals.some(hasLostKubelet)) {
    for (const node of await api.list<V1Node>("/api/v1/nodes", { fieldSelector: "spec.unschedulable=true" })) {
      const name = node.metadata?.name ?? "";
      if (isVacating(node) && (await store.signingInAs(userOfNode(name))).length === 0) nodes.set(name, node);
    }
  }
  await removeNodes(context, api, [...nodes.values()]);
}

async function revoke({ relations, need }: ControlPlane, { token, isProvenGone }: Dismissal): Promise<void> {
  const store = await need(openTokenStore);
  const endpoint = endpointOf(token);
  const isLast = store.ownedBy(token.owner, endpoint).length === 1;
  if (isLast && (endpoint === "kube-control" || endpoint === "tokens")) await relations[endpoint].forget(token.owner);
  await store.revoke(token, isProvenGone ? "the unit is gone" : "its grace period is over");
}
