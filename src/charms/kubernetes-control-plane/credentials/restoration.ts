/** A restore brings back the tokens and Nodes of its time. The leader puts them right, before any unit is served. */
import type { V1ConfigMap, V1Pod } from "@kubernetes/client-node";
import { barrier, waiting } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { discardNode } from "../../../kubernetes/node/draining.ts";
import { nodeOfUser } from "../../../kubernetes/node/name.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { ENDPOINTS, endpointOf, type Token } from "../../../kubernetes/tokens/token.ts";
import { isInheritedByUnits } from "../adopt/tokens.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { adoptRestoredKeys, isFromElsewhere } from "../recovery/adoption.ts";
import { askReadiness, RESTART_LEASE } from "../rollout/turns.ts";
import { reinstateAdmin, revokeRevived } from "./ledger.ts";
import { openTokenStore, SHARED_CLAIMS } from "./tokens.ts";
import { listUsersInEtcd } from "./user-list.ts";

const SYSTEM = "/api/v1/namespaces/kube-system";
const ROOT_CA = "kube-root-ca.crt";

/** Resolves to the id of etcd's last restore, if it has had one, once units may have their tokens. */
export async function awaitRestoredTokens({ need }: ControlPlane): Promise<string | undefined> {
  await need(finishRestore);
  return need(adoptRestoredKeys);
}

/** Resolves to whether that was done in this hook. It is safe to repeat, since no other unit hears of it until it commits. */
export async function finishRestore(context: ControlPlane): Promise<boolean> {
  const { model, relations, need, log } = context;
  const id = await need(adoptRestoredKeys);
  if (!id || id === (await relations.peer.shared())["restored-tokens.v1"]) return false;
  const api = await need(runApiServer);
  if (!(await model.unit.isLeader()))
    throw waiting("Waiting for the leader to finish the restore", { code: "restoring" });
  await awaitStaleServers(context, id);

  const store = await need(openTokenStore);
  await store.loadAll();
  await reinstateAdmin(context, store);
  await revokeRevived(context, store);
  await reissueTokens(context, api, store);
  await listUsersInEtcd(context, store);
  await dropLeftovers(context, api);
  await relations.peer.share({ "restored-tokens.v1": id });
  log.info("Finished the restore");
  return true;
}

const freshServers = barrier({ name: "restore", stages: { restart: "restart its API server on the restored data" } });

/** A daemon that restarted now might fill its cache from one of these. One that is off will start afresh. */
async function awaitStaleServers(context: ControlPlane, id: string): Promise<void> {
  const stale = [];
  for (const { unit, apiServer, data } of await context.relations.peer.othersSeenOrNot())
    if (apiServer && data["api-restored.v1"] !== id && (await askReadiness(context, apiServer))) stale.push(unit);
  if (stale.length === 0) return;
  throw (await freshServers.check(context, { stage: "restart", awaited: stale, confirmed: [] })).fault;
}

/**
 * Any token of a unit's may have been revoked since, so none is kept. A replacement holds its user for the owner, and
 * leaves `revokeDeparted` to decide on a unit of which there is no evidence.
 */
async function reissueTokens(context: ControlPlane, api: KubeClient, store: TokenStore): Promise<void> {
  const { model, relations } = context;
  const claims = new Map<string, string | undefined>([
    ...(await relations.peer.everyone()).map(({ unit, data }) => [unit, data["kubelet-user"]] as const),
    ...(await relations["kube-control"].requests()).map(({ owner, user }) => [owner, user] as const),
  ]);
  const [goal, isForeign] = [await model.goalStateIfKnown(), await isFromElsewhere(context)];
  const hasLeft = (token: Token) => goal?.fateOf(token.owner, endpointOf(token), { isPrincipal: true }) === "gone";
  const hasMoved = ({ owner, user }: Token) => (claims.get(owner) ?? user) !== user;
  const isKubelets = (token: Token) => !!nodeOfUser(token.user);

  const tokens = store.all().filter((token) => isIssued(token) || isInheritedByUnits(token));
  const gone = tokens.filter((token) => isKubelets(token) && (isForeign || hasMoved(token) || hasLeft(token)));
  const claimed = new Set(claims.values());
  for (const { user } of gone) if (!claimed.has(user)) await discardNode(context, api, nodeOfUser(user) ?? "");

  const dropped = new Set(gone.map(({ owner }) => owner));
  const isLive = (token: Token) => token.purpose && !dropped.has(token.owner) && token === store.newest(token);
  if (!isForeign) for (const token of tokens.filter(isLive)) await store.replace(token);
  // Should the hook die here, what is left must still show whose machine is gone.
  for (const token of tokens.toSorted((a, b) => Number(isKubelets(a)) - Number(isKubelets(b))))
    await store.revoke(token, "etcd was restored");
}

const isIssued = (token: Token) => ENDPOINTS.includes(endpointOf(token)) && token.owner !== SHARED_CLAIMS.admin.owner;

async function dropLeftovers(context: ControlPlane, api: KubeClient): Promise<void> {
  await api.delete(RESTART_LEASE);
  if (await isFromElsewhere(context)) await dropOldCa(api);
  if (!(await context.relations.etcd.restoration())?.isRewound) return;
  // Nothing tells CoreDNS and its like to read afresh.
  for (const { metadata } of await api.list<V1Pod>(`${SYSTEM}/pods`))
    if (metadata?.ownerReferences?.[0]?.kind === "ReplicaSet") await api.delete(`${SYSTEM}/pods/${metadata.name}`);
}

/** Kubernetes makes these again. It would only add to the first, and a pod that started on one of the others would keep it. */
async function dropOldCa(api: KubeClient): Promise<void> {
  await api.delete(`${SYSTEM}/configmaps/extension-apiserver-authentication`);
  const fieldSelector = `metadata.name=${ROOT_CA}`;
  for (const { metadata } of await api.list<V1ConfigMap>("/api/v1/configmaps", { fieldSelector }))
    await api.delete(`/api/v1/namespaces/${metadata?.namespace}/configmaps/${ROOT_CA}`);
}
