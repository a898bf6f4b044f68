import { blocked } from "../../../juju/index.ts";
import type { ApiAccess } from "../../../kubernetes/client.ts";
import { MONITORS_GROUP, monitorOfNode, NODES_GROUP, userOfNode } from "../../../kubernetes/node/name.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import type { Claim } from "../../../kubernetes/tokens/token.ts";
import { recallFromApi } from "../api-server/server.ts";
import { LOCAL_API } from "../cluster/addresses.ts";
import { obtainCertificates } from "../cluster/certificates.ts";
import { nameNode } from "../cluster/cloud.ts";
import type { ControlPlane } from "../declarations.ts";
import { nodeClaims, OWN, SHARED_CLAIMS } from "./claims.ts";
import { adoptTokens } from "./inherited.ts";
import { openTokenStore } from "./store.ts";

type Role = keyof typeof SHARED_CLAIMS | "kubelet" | "proxy" | "monitor";

export interface OwnAccess extends ApiAccess {
  readonly secretName: string;
}

/** Any unit may mint these, so none waits for the leader. Their names see to it that each is minted once. */
export async function obtainOwnAccess(context: ControlPlane): Promise<Record<Role, OwnAccess>> {
  const { model, relations, need } = context;
  const store = await need(openTokenStore);
  const { ca } = await need(obtainCertificates);
  const [owner, node] = [model.unit.name, await need(nameNode)];
  const { kubelet, proxy } = nodeClaims(OWN, owner, userOfNode(node), NODES_GROUP);
  const monitor = { owner, purpose: `${OWN}/monitor`, user: monitorOfNode(node), groups: [MONITORS_GROUP] };
  const claims = Object.entries({ ...SHARED_CLAIMS, kubelet, proxy, monitor });

  const inputs = ["tokens", claims, (await relations.peer.shared())["tokens-marker"]];
  const tokens = await recallFromApi(context, inputs, () => obtainTokens(context, store, claims));
  for (const [, { token }] of tokens) model.conceal(token);
  const access = tokens.map(([role, token]) => [role, { server: LOCAL_API, ca, ...token }]);
  return Object.fromEntries(access);
}

async function obtainTokens(context: ControlPlane, store: TokenStore, claims: readonly [role: string, Claim][]) {
  await store.load({ owner: claims.map(([, { owner }]) => owner), user: claims.map(([, { user }]) => user) });
  const tokens: [role: string, Pick<OwnAccess, "token" | "secretName">][] = [];
  for (const [role, claim] of claims) {
    await adoptTokens(context, store, claim);
    const conflict = await store.conflictOf(claim);
    if (conflict) throw blocked(`No token for this unit: ${conflict}`);
    const { value, name } = await store.ensure(claim);
    tokens.push([role, { token: value, secretName: name }]);
  }
  return tokens;
}
