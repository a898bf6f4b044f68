/** Control planes restart one at a time, and never the last API server that is ready. */

import type { V1Lease } from "@kubernetes/client-node";
import { type Lock, onSetback, turns as turnsAmong, waiting } from "../../../juju/index.ts";
import { KubeClient } from "../../../kubernetes/client.ts";
import { hasApiServer, unitOf } from "../../../kubernetes/component.ts";
import { CDK, TLS } from "../../../kubernetes/paths.ts";
import { isServing } from "../../../machine/daemon.ts";
import { tryRequest } from "../../../machine/http.ts";
import { poll } from "../../../machine/poll.ts";
import { httpsUrl, type Server } from "../../../net/url.ts";
import { loadIdentity } from "../../../pki/store.ts";
import { LOCAL_API } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { keepBootstrapToken } from "../webhook/access.ts";

export const turns = turnsAmong<ControlPlane>("peer", { lock: takeLease });

/** The last unit to restart may not have opened its port yet, and a busy server is slow. */
const PATIENCE_MS = 10_000;

/** The gate of whatever stops the API server. A cluster that has only one has nothing to wait for. */
export async function awaitOtherApiServer(context: ControlPlane): Promise<void> {
  const { host, relations } = context;
  const others = (await relations.peer.othersSeenOrNot()).filter(({ apiServer }) => apiServer);
  const isAnyReady = async () =>
    (await Promise.all(others.map(({ apiServer }) => apiServer && isReadyAt(context, apiServer)))).some(Boolean);
  if (others.length === 0 || (await poll(host.clock, PATIENCE_MS, isAnyReady)) || !(await isInService(context))) return;
  const names = others.map(({ unit }) => unit);
  throw waiting(`Waiting to restart: no other API server is ready. Bring up or remove ${names.join(", ")}`, {
    code: "last-api-server",
    look: `juju status ${names.join(" ")}`,
  });
}

/** Whether this unit's API server has clients to lose. One slow answer must not pass for being down. */
export async function isInService(context: ControlPlane): Promise<boolean> {
  const server = { unit: unitOf("kube-apiserver"), isServing: () => isReadyAt(context, LOCAL_API) };
  return hasApiServer(context.host) && isServing(context.host, server);
}

async function isReadyAt(context: ControlPlane, server: Server): Promise<boolean> {
  const status = await askReadiness(context, server);
  // Without RBAC, that user may not ask.
  return status === 200 || status === 403;
}

/**
 * The status of the answer, if there is one. Asks with this unit's client certificate, which every API server knows,
 * whatever has become of the tokens.
 */
export async function askReadiness({ host }: ControlPlane, server: Server): Promise<number | undefined> {
  const identity = loadIdentity(host.files, CDK);
  if (!identity) return undefined;
  const tls = { ca: identity.ca, ...identity.client };
  return (await tryRequest(host, { method: "GET", url: `${httpsUrl(server)}/readyz`, tls, timeoutMs: 3000 }))?.status;
}

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NAME = "juju-control-plane-restart";
export const RESTART_LEASE = `${LEASES}/${NAME}`;

/** With admin rights on this unit's own API server, whether or not that is up. */
export async function connectLocally({ host, need }: ControlPlane): Promise<KubeClient> {
  const ca = host.files.read(TLS.ca) ?? "";
  return new KubeClient(host, { server: LOCAL_API, ca, token: await need(keepBootstrapToken) });
}

/** What the units see of each other's restarts at once. An action cannot see a turn, since peer data stands still in it. */
function takeLease(context: ControlPlane): Lock {
  const { host, model } = context;
  const self = model.unit.name;

  async function acquire(api: KubeClient, lapseMs: number): Promise<string | undefined> {
    const now = host.clock.now();
    // A Lease's times have microseconds.
    const spec = { holderIdentity: self, acquireTime: now.toISOString().replace("Z", "000Z") };
    if (await api.create(LEASES, { metadata: { name: NAME }, spec })) return undefined;
    const held = await api.get<V1Lease>(RESTART_LEASE);
    const { holderIdentity: holder = "another unit", acquireTime = 0 } = held?.spec ?? {};
    const isVoid = held && (holder === self || now.getTime() - new Date(acquireTime).getTime() >= lapseMs);
    return isVoid && (await api.patchVersion(RESTART_LEASE, held.metadata?.resourceVersion, { spec }))
      ? undefined
      : holder;
  }

  /** After a very slow restart the Lease may have lapsed, and be another unit's. */
  async function release(api: KubeClient): Promise<true> {
    const { metadata, spec } = (await api.get<V1Lease>(RESTART_LEASE)) ?? {};
    if (spec?.holderIdentity === self) await api.delete(RESTART_LEASE, { resourceVersion: metadata?.resourceVersion });
    return true;
  }

  /** A server that is down has little to lose, and a restart may be its cure. Resolves to false if one that is up refuses. */
  async function ifPossible<T>(work: (api: KubeClient) => Promise<T>): Promise<T | false | undefined> {
    const api = await connectLocally(context);
    return (await api.isReady()) ? work(api).catch(onSetback(() => false as const)) : undefined;
  }

  return {
    acquire: (lapseMs) => ifPossible((api) => acquire(api, lapseMs)),
    release: async () => !!(await ifPossible(release)),
  };
}
