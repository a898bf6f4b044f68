/** The leader answers requests on `kube-control` and `tokens` from the store, whoever led before. */

import {
  type CredentialProvider,
  isAccountName,
  type Requester,
  type Tokens,
} from "../../../interfaces/credential-exchange.ts";
import type { NodeRequest } from "../../../interfaces/kube-control/index.ts";
import { active, appOf, type Due, EVERYONE, serveUnits } from "../../../juju/index.ts";
import { prepareToServe } from "../../../juju/memory/work.ts";
import { belongsTo } from "../../../kubernetes/doctor/clashes.ts";
import { type Claim, ENDPOINTS, type Token } from "../../../kubernetes/tokens/token.ts";
import { revokeDisowned } from "../adopt/tokens.ts";
import { grantRights } from "../api-server/bootstrap.ts";
import type { ControlPlane } from "../declarations.ts";
import { decideAdmins, enforceRights, overreachOf } from "./admins.ts";
import { grantCalico } from "./calico.ts";
import { runErrands } from "./errands.ts";
import { revokeRevived } from "./ledger.ts";
import { obtainOwnAccess } from "./own.ts";
import { finishRestore } from "./restoration.ts";
import { revokeDeparted } from "./revocation.ts";
import { retireReplaced } from "./rotation.ts";
import { renewPodTokens } from "./signing.ts";
import { claimsOfExtras, claimsOfNode, findRival, openTokenStore, SHARED_CLAIMS } from "./tokens.ts";
import { listUsersInEtcd } from "./user-list.ts";

const RESERVED_USERS: readonly string[] = Object.values(SHARED_CLAIMS).map(({ user }) => user);

/** Needs nothing, and comes first: a former leader's stale credentials must go however broken the unit is. */
export async function settleLeadership({ model, relations }: ControlPlane): Promise<void> {
  if (await model.unit.isLeader()) {
    await model.app.stampLeader();
    return;
  }
  await relations["kube-control"].withdraw();
  await relations.tokens.withdraw();
}

/** Units are seen again while they wait for something of which no event will tell, such as the end of a grace period. */
export async function distributeTokens(context: ControlPlane): Promise<void> {
  const { model, relations, need, want } = context;
  if (!(await model.unit.isLeader())) return prepareToServe(context, ENDPOINTS);
  const hasReplacedAll = (await need(finishRestore)) || (await want(renewPodTokens));
  const admins = await need(decideAdmins);
  await serveUnits(context, ENDPOINTS, async (agenda) => {
    const changed = hasReplacedAll || admins.isChanged ? EVERYONE : agenda;
    if (changed.units?.size === 0) return [];
    // News of a control plane may be that its API server has started on other data.
    const due = [...(changed.units ?? [])].some((unit) => appOf(unit) === model.app.name) ? EVERYONE : changed;
    const store = await need(openTokenStore);
    const { nodes, extras } = await loadRequests(context, due);

    // Calico has its own rights before it loses an admin's.
    await want(grantCalico);
    await enforceRights(context, store, !due.units);
    await relations["kube-control"].publishRights(admins.rightsOf);

    // Revoking comes first, since it frees names. If it is stopped, the rest are still served.
    const revoke = () => revokeDeparted(context, due);
    await want(revoke);
    if (!due.units) {
      await revokeDisowned(context, store);
      await store.revokeExpired();
      await revokeRevived(context, store);
      await listUsersInEtcd(context, store);
    }
    await need(grantRights);
    // This unit's own node name is claimed first.
    await want(obtainOwnAccess);
    const claimsOf = (request: NodeRequest) => claimsOfNode(request, admins.has(appOf(request.owner)));
    return [
      ...(await serve(context, due, relations["kube-control"], nodes, claimsOf)),
      ...(await serve(context, due, relations.tokens, extras, claimsOfExtras)),
      ...(await runErrands(context, nodes)),
      ...(await need(revoke)),
    ];
  });
}

/** What the units that are due ask for. The store then holds all that they own or lay claim to. */
async function loadRequests({ relations, need }: ControlPlane, { units, includes }: Due) {
  const nodes = await relations["kube-control"].requests(includes);
  const older = new Set(nodes.filter(({ requestId }) => !requestId).map(({ owner }) => owner));
  const extras = await relations.tokens.requests((unit) => older.has(unit), includes);
  const claims = [...nodes.map((node) => claimsOfNode(node)), ...extras.map(claimsOfExtras)].flatMap((each) =>
    Object.values(each),
  );
  const store = await need(openTokenStore);
  await (units ? store.load({ owner: units, user: claims.map(({ user }) => user) }) : store.loadAll());
  return { nodes, extras };
}

/** Answers one endpoint's requests. Resolves to the units that have no answer yet, or still hold a replaced token. */
async function serve<Request extends Requester, Key extends string>(
  context: ControlPlane,
  { units, includes }: Due,
  provider: CredentialProvider<Request, Tokens<Key>>,
  requests: readonly Request[],
  claimsOf: (request: Request) => Record<Key, Claim>,
): Promise<string[]> {
  const store = await context.need(openTokenStore);
  const decisions = [];
  for (const request of requests) decisions.push({ request, ...(await issue(context, claimsOf(request))) });
  const unfinished = await provider.answer(decisions, {
    includes,
    includesToken: (value) => !units || units.has(store.ownerOf(value) ?? ""),
    holdsTokens: (owner, endpoint) => store.ownedBy(owner, endpoint).length > 0,
  });

  for (const { request, ...outcome } of decisions) {
    if ("refused" in outcome) {
      // Python requirers have no way to hear a refusal, so it shows here too.
      context.report(active(`Ready. Refused ${request.owner}: ${outcome.refused}`));
      unfinished.push(request.owner);
    } else {
      const isInUse = provider.isInUse(request, outcome.tokens);
      unfinished.push(...(await retireReplaced(context, request, outcome.issued, isInUse)));
    }
  }
  return unfinished;
}

/** All of a requester's tokens or none. */
async function issue<Key extends string>(
  context: ControlPlane,
  claims: Record<Key, Claim>,
): Promise<{ tokens: Tokens<Key>; issued: Token[] } | { refused: string }> {
  const entries = Object.entries<Claim>(claims);
  for (const [, claim] of entries) {
    const refused = await objectionTo(context, claim);
    if (refused) return { refused };
  }

  const store = await context.need(openTokenStore);
  const tokens: Record<string, string> = {};
  const issued: Token[] = [];
  for (const [key, claim] of entries) {
    const token = await store.ensure(claim);
    tokens[key] = token.value;
    issued.push(token);
  }
  return { tokens: tokens as Tokens<Key>, issued };
}

async function objectionTo(context: ControlPlane, claim: Claim): Promise<string | undefined> {
  const { owner, user, groups } = claim;
  if (![user, ...groups].every(isAccountName)) return "a user or group is empty, too long, or has a space or a comma";
  const overreach = await overreachOf(context, claim);
  if (overreach) return overreach;
  const isForAnother = /^juju:(proxy|client):/.test(user) && !user.endsWith(`:${owner}`);
  if (isForAnother || RESERVED_USERS.includes(user)) return `user ${user} is reserved`;
  const rival = await findRival(context, claim);
  return rival && belongsTo(user, rival);
}
