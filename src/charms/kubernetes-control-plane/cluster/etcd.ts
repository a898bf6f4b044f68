import * as v from "valibot";
import type { EtcdConnection } from "../../../interfaces/etcd.ts";
import { waiting } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { StoredRecord } from "../../../machine/record.ts";
import type { ControlPlane } from "../declarations.ts";

const PATIENCE_MS = 3 * 60_000;

/** Each member that joins etcd restarts every API server, so a new one gives those that are on their way a moment. */
export async function connectToEtcd({ host, model, relations }: ControlPlane): Promise<EtcdConnection> {
  const connection = await relations.etcd.connection();
  if (configuredFlag(host, "kube-apiserver", "etcd-servers")) return connection;

  const joined = connection.servers.length;
  const planned = (await model.goalStateIfKnown())?.plannedUnitsOn("etcd").length ?? 0;
  if (joined >= planned) return connection;
  const firstSeen = new StoredRecord(host.files, `${model.stateDir}/etcd-first-seen.json`, 1, v.number());
  const now = host.clock.now().getTime();
  const since = firstSeen.read() ?? now;
  firstSeen.write(since);
  if (now - since < PATIENCE_MS) throw waiting(`Waiting for etcd, where ${joined} of ${planned} members have joined`);
  return connection;
}
