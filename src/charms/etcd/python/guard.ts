import { blocked, ranPython } from "../../../juju/index.ts";
import { installedSnap } from "../../../machine/snaps.ts";
import { readConfig } from "../config.ts";
import { findData } from "../data.ts";
import type { Etcd } from "../declarations.ts";
import { memberNameOf } from "../identity.ts";
import { CONFIG } from "../paths.ts";

/** Leaves the machine alone if the Python charm's member is one that this charm could harm. */
export function refuseUnadoptable(context: Etcd): void {
  const obstacle = ranPython(context) && findObstacle(context);
  if (obstacle) throw blocked(`Cannot take over from the Python charm: ${obstacle}`);
}

function findObstacle({ host, model }: Etcd): string | undefined {
  const config = readConfig(host);
  if (config && !config.isPythons) return undefined;
  const version = installedSnap(host, "etcd")?.version;
  // Joining takes learners, which came with 3.4.
  if (version && /^(2\.|3\.[0-3]\.)/.test(version)) return `etcd ${version} is too old. Refresh back, and move to 3.4`;
  if (!version && host.files.stat("/var/lib/etcd")) return "etcd is not a snap. Refresh back, and run snap-upgrade";
  if (!config) return host.files.stat(CONFIG) && `${CONFIG} cannot be read`;

  if (config.walDir) return `wal-dir is set in ${CONFIG}`;
  if (!config.dataDir.startsWith("/")) return `data-dir in ${CONFIG} is not an absolute path`;
  const isOthers = config.name !== memberNameOf(model.unit.name) && findData(host, config);
  return isOthers ? `the member on this machine is named ${config.name}, and not for this unit` : undefined;
}
