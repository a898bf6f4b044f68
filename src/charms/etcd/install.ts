import { blocked, maintenance } from "../../juju/index.ts";
import { SetupError } from "../../machine/command.ts";
import { installedSnap, installSnap } from "../../machine/snaps.ts";
import type { Etcd } from "./declarations.ts";

const DEFAULT_CHANNEL = "3.4/stable";

export async function installEtcd({ host, model, options, report }: Etcd): Promise<void> {
  const installed = installedSnap(host, "etcd");
  if (!installed || (options.channel && options.channel !== installed.channel)) {
    await model.unit.setStatus(maintenance("Installing etcd"));
    await installSnap(host, { name: "etcd" }, options.channel ?? DEFAULT_CHANNEL).catch((error) => {
      // The snap that is there goes on serving.
      if (!installed || !(error instanceof SetupError)) throw error;
      report(blocked(error.message));
    });
  }
  await model.unit.setWorkloadVersion(installedSnap(host, "etcd")?.version ?? "");
}
