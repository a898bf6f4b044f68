/** An action cannot wait for a turn, since peer data stands still while it runs. So actions queue on a Lease. */

import type { V1Lease } from "@kubernetes/client-node";
import { type ActionCall, ActionFailure } from "../../../juju/index.ts";
import { KubeClient } from "../../../kubernetes/client.ts";
import { poll } from "../../../machine/poll.ts";
import { LOCAL_API } from "../addresses.ts";
import { runApiServer } from "../api-server.ts";
import { obtainCertificates } from "../certificates.ts";
import type { ControlPlane } from "../declarations.ts";
import { isInService } from "../rolling.ts";
import { keepBootstrapToken } from "../webhook/access.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const NAME = "juju-control-plane-restart";
const LEASE = `${LEASES}/${NAME}`;
const PATIENCE_MS = 15 * 60_000;
/** Longer than anybody waits, so that a unit that did not come back fails the actions that were queued behind it. */
const LEASE_MS = 30 * 60_000;

/** Not through `runApiServer`: a step runs once in a hook, and that one has to run after the restart. */
export async function connectLocally({ host, need }: ControlPlane): Promise<KubeClient> {
  const [{ ca }, token] = [await need(obtainCertificates), await need(keepBootstrapToken)];
  return new KubeClient(host, { server: LOCAL_API, ca, token });
}

/** Runs `restart` while no action restarts another unit, and waits for the API server. One that is down does not queue. */
export async function restartAlone(
  context: ControlPlane,
  { progress }: ActionCall<unknown>,
  restart: () => Promise<void>,
): Promise<void> {
  const api = await context.want(connectLocally);
  if (!api || !(await isInService(context))) return restart();
  await acquire(context, api, progress);
  try {
    await restart();
    await context.want(runApiServer);
  } finally {
    if (await api.isReady()) await release(context, api);
  }
  if (!(await api.isReady())) await context.need(runApiServer);
}

/** After a very slow restart the Lease may have lapsed, and be another unit's. */
async function release({ model }: ControlPlane, api: KubeClient): Promise<void> {
  const { metadata, spec } = (await api.get<V1Lease>(LEASE)) ?? {};
  if (spec?.holderIdentity === model.unit.name) await api.delete(LEASE, { resourceVersion: metadata?.resourceVersion });
}

async function acquire({ host, model }: ControlPlane, api: KubeClient, progress: (line: string) => Promise<void>) {
  let awaited: string | undefined;
  const isTaken = await poll(host.clock, PATIENCE_MS, async () => {
    const now = host.clock.now();
    // A Lease's times have microseconds.
    const spec = { holderIdentity: model.unit.name, acquireTime: now.toISOString().replace("Z", "000Z") };
    if (await api.create(LEASES, { metadata: { name: NAME }, spec })) return true;
    const held = await api.get<V1Lease>(LEASE);
    if (!held) return false;
    const { holderIdentity: holder, acquireTime = 0 } = held.spec ?? {};
    const isVoid = holder === model.unit.name || now.getTime() - new Date(acquireTime).getTime() >= LEASE_MS;
    if (isVoid) return api.patchVersion(LEASE, held.metadata?.resourceVersion, { spec });
    if (holder !== awaited) await progress(`Waiting for ${holder} to finish its restart`);
    awaited = holder;
    return false;
  });
  if (isTaken) return;
  throw new ActionFailure(
    `${awaited} has not come back from its restart. Mend it, or else: kubectl -n kube-system delete lease ${NAME}`,
  );
}
