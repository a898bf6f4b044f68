import { isAccountName, type Requester, type Scope } from "../../../interfaces/credential-exchange.ts";
import { active } from "../../../juju/index.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import type { Claim, Token } from "../../../kubernetes/tokens/token.ts";
import { grantRights } from "../api-server/rbac.ts";
import type { ControlPlane } from "../declarations.ts";
import { openAgenda, readRequests, surveyTokens } from "./agenda.ts";
import { claimsOfExtras, claimsOfNode, endpointOf, SHARED_CLAIMS } from "./claims.ts";
import { adoptTokens } from "./inherited.ts";
import { obtainOwnAccess } from "./own.ts";

/** The tokens that one requester should be using. */
export interface Grant {
  readonly requester: Requester;
  readonly tokens: readonly Token[];
  /** Whether it has said that it is. */
  readonly isInUse: boolean;
}

export interface Served {
  readonly grants: readonly Grant[];
  /** The units that were refused, or that Juju would not let have their answer yet. */
  readonly unanswered: readonly string[];
}

const RESERVED_USERS: readonly string[] = Object.values(SHARED_CLAIMS).map(({ user }) => user);

/** The leader answers requests on `kube-control` and `tokens` from the store, whoever led before. */
export async function serveCredentials(context: ControlPlane): Promise<Served> {
  const { model, relations, need, want, report } = context;
  if (!(await model.unit.isLeader()) || (await need(openAgenda)).units?.size === 0)
    return { grants: [], unanswered: [] };
  const store = await need(surveyTokens);
  await need(grantRights);
  // This unit's own node name is claimed first.
  await want(obtainOwnAccess);
  const { nodes, extras } = await need(readRequests);
  const grants: Grant[] = [];

  async function decide<Request extends Requester, Key extends string>(
    requests: readonly Request[],
    claimsOf: (request: Request) => Record<Key, Claim>,
    provider: { isInUse(request: Request, tokens: Record<Key, string>): boolean },
  ) {
    const decisions = [];
    for (const request of requests) {
      const outcome = await issue(context, store, claimsOf(request));
      decisions.push({ request, ...outcome });
      if ("refused" in outcome) continue;
      grants.push({ requester: request, tokens: outcome.issued, isInUse: provider.isInUse(request, outcome.tokens) });
    }
    return decisions;
  }
  const nodeDecisions = await decide(nodes, claimsOfNode, relations["kube-control"]);
  const extraDecisions = await decide(extras, claimsOfExtras, relations.tokens);

  const { units, includes } = await need(openAgenda);
  const scopeOn = (endpoint: string): Scope => ({
    includes,
    includesToken: (value) => !units || units.has(store.ownerOf(value) ?? ""),
    holdsTokens: (owner) => store.ownedBy(owner).some((token) => endpointOf(token) === endpoint),
  });
  const unanswered = [
    ...(await relations["kube-control"].answer(nodeDecisions, scopeOn("kube-control"))),
    ...(await relations.tokens.answer(extraDecisions, scopeOn("tokens"))),
  ];

  for (const decision of [...nodeDecisions, ...extraDecisions]) {
    if (!("refused" in decision)) continue;
    unanswered.push(decision.request.owner);
    // Python requirers have no way to hear a refusal, so it shows here too.
    report(active(`Ready. Refused ${decision.request.owner}: ${decision.refused}`));
  }
  return { grants, unanswered };
}

/** All of a requester's tokens or none, so that a refused unit gets no admin token either. */
async function issue<Key extends string>(
  context: ControlPlane,
  store: TokenStore,
  claims: Record<Key, Claim>,
): Promise<{ tokens: Record<Key, string>; issued: Token[] } | { refused: string }> {
  const entries = Object.entries<Claim>(claims);
  for (const [, claim] of entries) {
    const refused = await objectionTo(context, store, claim);
    if (refused) return { refused };
  }

  const tokens: Record<string, string> = {};
  const issued: Token[] = [];
  for (const [key, claim] of entries) {
    const token = await store.ensure(claim);
    tokens[key] = token.value;
    issued.push(token);
  }
  return { tokens, issued };
}

async function objectionTo(context: ControlPlane, store: TokenStore, claim: Claim): Promise<string | undefined> {
  const { owner, user, groups } = claim;
  if (![user, ...groups].every(isAccountName)) return "a user or group is empty, too long, or has a space or a comma";
  const isForAnother = /^juju:(proxy|client):/.test(user) && !user.endsWith(`:${owner}`);
  if (isForAnother || RESERVED_USERS.includes(user)) return `user ${user} is reserved`;
  await adoptTokens(context, store, claim);
  return store.conflictOf(claim);
}
