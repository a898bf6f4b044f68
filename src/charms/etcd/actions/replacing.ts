/** What the two actions that replace the cluster have in common. */
import { ActionFailure } from "../../../juju/index.ts";
import type { Etcd } from "../declarations.ts";
import { isFounded } from "../founding.ts";
import type { Charter } from "../peers.ts";
import { currentCharter } from "../python/settings.ts";
import { restoreOrder } from "../restoring.ts";

export async function requireCluster(context: Etcd): Promise<Charter> {
  const charter = await currentCharter(context);
  if (!charter || !isFounded(charter)) throw new ActionFailure("The cluster has not started yet: see juju status");
  if (restoreOrder(context).read()?.replaces === charter.token) {
    throw new ActionFailure("An earlier restore is not finished: see juju status");
  }
  // They would carry on with the old cluster. One that is down for good has to be removed first.
  const behind = (await context.relations.cluster.peers()).filter(({ peerUrl }) => charter.pythonEra && !peerUrl);
  if (behind.length > 0) {
    throw new ActionFailure(`These units still run the Python charm: ${behind.map(({ unit }) => unit).join(", ")}`);
  }
  return charter;
}
