import { waiting } from "../../juju/index.ts";
import type { Host } from "../../machine/host.ts";
import { LOWER_ALPHANUMERIC, randomText } from "../../machine/random.ts";
import type { Etcd } from "./declarations.ts";
import type { Charter } from "./peers.ts";
import { currentCharter } from "./python/settings.ts";
import { followRestoration } from "./restoring.ts";

export const newToken = (host: Host): string => randomText(host, 16, LOWER_ALPHANUMERIC);

/** Whether there is a cluster, to join and to serve. */
export const isFounded = ({ clusterId, founder }: Charter): boolean => !!clusterId || !founder;

/**
 * Makes sure that the cluster is started once. The leader names a founder, who acts only in a later hook, when Juju has
 * committed the choice. Nobody joins or is served until the leader has recorded the cluster's id, so a founder that is
 * removed before then can be replaced, and after that there is never another.
 */
export async function agreeOnCluster(context: Etcd): Promise<Charter> {
  const { model, host, relations } = context;
  const charter = await currentCharter(context);
  if (charter && isFounded(charter)) return followRestoration(context, charter);

  if (await model.unit.isLeader()) {
    const founder = (await relations.cluster.peers()).find(({ unit }) => unit === charter?.founder);
    if (charter && founder?.clusterId) {
      await relations.cluster.setCharter({ ...charter, clusterId: founder.clusterId });
    } else if (!charter?.founder || (await model.goalStateIfKnown())?.fateOf(charter.founder) === "gone") {
      await relations.cluster.setCharter({ token: newToken(host), founder: model.unit.name, clusterId: undefined });
      throw waiting("Waiting to start the cluster");
    }
  }
  if (!charter) throw waiting("Waiting for the leader to start the cluster");
  return charter;
}
