/** What the units see of each other's restarts at once. An action cannot see a turn, since peer data stands still in it. */
import type { V1Lease } from "@kubernetes/client-node";
import { type Lock, Unmet } from "../../juju/index.ts";
import { KubeClient } from "../../kubernetes/client.ts";
import { TLS } from "../../kubernetes/paths.ts";
import { LOCAL_API } from "./addresses.ts";
import type { ControlPlane } from "./declarations.ts";
import { keepBootstrapToken } from "./webhook/access.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NAME = "juju-control-plane-restart";
const LEASE = `${LEASES}/${NAME}`;

/** With admin rights on this unit's own API server, whether or not that is up. */
export async function connectLocally({ host, need }: ControlPlane): Promise<KubeClient> {
  const ca = host.files.read(TLS.ca) ?? "";
  return new KubeClient(host, { server: LOCAL_API, ca, token: await need(keepBootstrapToken) });
}

export function takeLease(context: ControlPlane): Lock {
  const { host, model } = context;
  const self = model.unit.name;

  async function acquire(api: KubeClient, lapseMs: number): Promise<string | undefined> {
    const now = host.clock.now();
    // A Lease's times have microseconds.
    const spec = { holderIdentity: self, acquireTime: now.toISOString().replace("Z", "000Z") };
    if (await api.create(LEASES, { metadata: { name: NAME }, spec })) return undefined;
    const held = await api.get<V1Lease>(LEASE);
    const { holderIdentity: holder = "another unit", acquireTime = 0 } = held?.spec ?? {};
    const isVoid = held && (holder === self || now.getTime() - new Date(acquireTime).getTime() >= lapseMs);
    return isVoid && (await api.patchVersion(LEASE, held.metadata?.resourceVersion, { spec })) ? undefined : holder;
  }

  /** After a very slow restart the Lease may have lapsed, and be another unit's. */
  async function release(api: KubeClient): Promise<true> {
    const { metadata, spec } = (await api.get<V1Lease>(LEASE)) ?? {};
    if (spec?.holderIdentity === self) await api.delete(LEASE, { resourceVersion: metadata?.resourceVersion });
    return true;
  }

  /** A server that is down or takes no writes has little to lose, and a restart may be its cure. */
  async function ifPossible<T>(work: (api: KubeClient) => Promise<T>): Promise<T | undefined> {
    const api = await connectLocally(context);
    if (!(await api.isReady())) return undefined;
    return work(api).catch((error) => {
      if (error instanceof Unmet) return undefined;
      throw error;
    });
  }

  return {
    acquire: (lapseMs) => ifPossible((api) => acquire(api, lapseMs)),
    release: async () => !!(await ifPossible(release)),
  };
}
