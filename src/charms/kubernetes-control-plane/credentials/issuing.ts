import { isAccountName, type Requester } from "../../../interfaces/credential-exchange.ts";
import type { NodeDecision } from "../../../interfaces/kube-control/index.ts";
import type { TokensDecision } from "../../../interfaces/tokens.ts";
import { active } from "../../../juju/index.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import type { Claim, Token } from "../../../kubernetes/tokens/token.ts";
import type { ControlPlane } from "../declarations.ts";
import { grantRights } from "../rbac.ts";
import { endpointOf, extraClaim, nodeClaims, SHARED_CLAIMS } from "./claims.ts";
import { obtainOwnAccess } from "./own.ts";
import { readRequests } from "./requests.ts";
import { openTokenStore } from "./store.ts";

/** The tokens that one requester should be using. */
export interface Grant {
  readonly requester: Requester;
  readonly tokens: readonly Token[];
  /** Whether it has said that it is. */
  readonly isInUse: boolean;
}

const RESERVED_USERS: readonly string[] = Object.values(SHARED_CLAIMS).map(({ user }) => user);

/** The leader answers every request on `kube-control` and `tokens` from the store, whoever led before. */
export async function serveCredentials({ model, relations, need, want, report }: ControlPlane): Promise<Grant[]> {
  if (!(await model.unit.isLeader())) return [];
  const store = await need(openTokenStore);
  await need(grantRights);
  // This unit's own node name is claimed first.
  await want(obtainOwnAccess);
  const { nodes, extras } = await need(readRequests);
  const grants: Grant[] = [];

  const nodeDecisions: NodeDecision[] = [];
  for (const request of nodes) {
    const outcome = await issue(store, nodeClaims("kube-control", request.owner, request.user, request.group));
    nodeDecisions.push({ request, ...outcome });
    if ("refused" in outcome) continue;
    grants.push({
      requester: request,
      tokens: outcome.issued,
      isInUse: relations["kube-control"].isInUse(request, outcome.tokens),
    });
  }

  const extraDecisions: TokensDecision[] = [];
  for (const request of extras) {
    const claims = Object.entries(request.groups).map(
      ([user, group]) => [user, extraClaim(request.owner, user, group)] as const,
    );
    const outcome = await issue(store, Object.fromEntries(claims));
    extraDecisions.push({ request, ...outcome });
    if ("refused" in outcome) continue;
    grants.push({
      requester: request,
      tokens: outcome.issued,
      isInUse: relations.tokens.isInUse(request, outcome.tokens),
    });
  }

  const holdsTokensFrom = (endpoint: string) => (owner: string) =>
    store.ownedBy(owner).some((token) => endpointOf(token) === endpoint);
  await relations["kube-control"].answer(nodeDecisions, holdsTokensFrom("kube-control"));
  await relations.tokens.answer(extraDecisions, holdsTokensFrom("tokens"));

  // Python requirers have no way to hear a refusal, so it shows here too.
  for (const decision of [...nodeDecisions, ...extraDecisions]) {
    if ("refused" in decision) report(active(`Ready. Refused ${decision.request.owner}: ${decision.refused}`));
  }
  return grants;
}

/** All of a requester's tokens or none, so that a refused unit gets no admin token either. */
async function issue<Key extends string>(
  store: TokenStore,
  claims: Record<Key, Claim>,
): Promise<{ tokens: Record<Key, string>; issued: Token[] } | { refused: string }> {
  const entries = Object.entries<Claim>(claims);
  const [refused] = entries.flatMap(([, claim]) => objectionTo(store, claim) ?? []);
  if (refused) return { refused };

  const tokens: Record<string, string> = {};
  const issued: Token[] = [];
  for (const [key, claim] of entries) {
    const token = await store.ensure(claim);
    tokens[key] = token.value;
    issued.push(token);
  }
  return { tokens, issued };
}

function objectionTo(store: TokenStore, claim: Claim): string | undefined {
  const { owner, user, groups } = claim;
  if (![user, ...groups].every(isAccountName)) return "a user or group is empty, too long, or has a space or a comma";
  const isForAnother = /^juju:(proxy|client):/.test(user) && !user.endsWith(`:${owner}`);
  if (isForAnother || RESERVED_USERS.includes(user)) return `user ${user} is reserved`;
  return store.conflictOf(claim);
}
