/** Which tokens there are, and where they are kept. */
import type { NodeRequest } from "../../../interfaces/kube-control/index.ts";
import type { TokensRequest } from "../../../interfaces/tokens.ts";
import { MONITORS_GROUP, NODES_GROUP, nodeOfUser } from "../../../kubernetes/node/name.ts";
import { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { type Claim, ENDPOINTS, endpointOf, OWN, type Token } from "../../../kubernetes/tokens/token.ts";
import { adoptTokens } from "../adopt/tokens.ts";
import { PROXIES_GROUP } from "../api-server/bootstrap.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { holdStoreKeys } from "../encryption/store-keys.ts";

export const ADMINS_GROUP = "system:masters";
/** It has only what the pod network's charm needs on a worker. */
export const CLIENTS_GROUP = "juju:clients";

export const CLIENT = "kube-control/client";
export const KUBELET = "kube-control/kubelet";
/** Of `get-kubeconfig` with a lifetime. */
export const PASSING_ADMIN = "user/admin";

export const clientGroups = (isAdmin: boolean) => [isAdmin ? ADMINS_GROUP : CLIENTS_GROUP];

/** Kubernetes binds rights to these very usernames, so all control-plane units use the same three tokens. */
export const SHARED_CLAIMS = {
  admin: { owner: "admin", purpose: `${OWN}/shared`, user: "admin", groups: [ADMINS_GROUP] },
  controllerManager: {
    owner: "kube-controller-manager",
    purpose: `${OWN}/shared`,
    user: "system:kube-controller-manager",
    groups: [],
  },
  scheduler: { owner: "system:kube-scheduler", purpose: `${OWN}/shared`, user: "system:kube-scheduler", groups: [] },
} satisfies Record<string, Claim>;

/**
 * A node's tokens. The proxy's, like a client's, gets its rights through a group and has a username of its own,
 * because Python control planes look tokens up by username and would hand one unit's to all.
 */
export function nodeClaims(endpoint: string, owner: string, user: string, group: string) {
  return {
    kubelet: { owner, purpose: `${endpoint}/kubelet`, user, groups: [group] },
    proxy: { owner, purpose: `${endpoint}/proxy`, user: `juju:proxy:${owner}`, groups: [PROXIES_GROUP] },
  } satisfies Record<string, Claim>;
}

export const claimsOfNode = ({ owner, user, group }: NodeRequest, isAdmin = false) => ({
  ...nodeClaims("kube-control", owner, user, group),
  client: { owner, purpose: CLIENT, user: `juju:client:${owner}`, groups: clientGroups(isAdmin) },
});

/** Whether a requirer's claim, or its token, is for more than a node has. */
export function exceedsNode(claim: Claim): boolean {
  const [{ purpose, user }, groups] = [claim, claim.groups.join()];
  if (purpose === KUBELET) return !nodeOfUser(user) || groups !== NODES_GROUP;
  if (purpose === CLIENT) return groups !== CLIENTS_GROUP;
  return endpointOf(claim) === "tokens" && (!user.startsWith(`${MONITORS_GROUP}:`) || groups !== MONITORS_GROUP);
}

/** By user. */
export function claimsOfExtras({ owner, groups }: TokensRequest): Record<string, Claim> {
  return Object.fromEntries(
    Object.entries(groups).map(([user, group]) => [
      user,
      { owner, purpose: `tokens/${user}`, user, groups: group ? [group] : [] },
    ]),
  );
}

export async function openTokenStore(context: ControlPlane): Promise<TokenStore> {
  return new TokenStore(context, await context.need(runApiServer), await context.need(holdStoreKeys));
}

/** Whether it is the newest that a unit or a daemon has. Replacing one that is unclaimed would restart its grace period. */
export const isLive = (store: TokenStore, token: Token): boolean =>
  ENDPOINTS.includes(endpointOf(token)) && token === store.newest(token) && token.unclaimedSince === undefined;

/** Who else has the user of a claim, once the claimant has been given whatever it inherits. */
export async function findRival(context: ControlPlane, claim: Claim): Promise<string | undefined> {
  const store = await context.need(openTokenStore);
  await adoptTokens(context, store, claim);
  return store.rivalOf(claim);
}
