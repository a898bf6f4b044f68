/** The leader settings and peer data through which the Python charm's units agree. */
import { ranPython } from "../../../juju/index.ts";
import { readConfig } from "../config.ts";
import { findData } from "../data.ts";
import type { Etcd } from "../declarations.ts";
import type { Charter } from "../peers.ts";

/**
 * The leader's charter or, until there is one, that of the cluster which the Python charm started. A restore by the
 * Python charm, after a refresh back, voids the charter. An old `force_rejoin` means nothing else.
 */
export async function currentCharter(context: Etcd): Promise<Charter | undefined> {
  const { host, model, relations } = context;
  const charter = await relations.cluster.charter();
  if (charter && !charter.pythonEra) return charter;

  const settings = await model.app.leaderSettings.read();
  const pythonEra = settings.force_rejoin ?? "none";
  if (charter?.pythonEra === pythonEra) return charter;

  const config = ranPython(context) ? readConfig(host) : undefined;
  const hasCluster = charter || settings.leader_address || (config && findData(host, config));
  const token = settings.token ?? config?.token ?? charter?.token;
  return hasCluster ? { token: token || "etcd", founder: undefined, clusterId: undefined, pythonEra } : undefined;
}
