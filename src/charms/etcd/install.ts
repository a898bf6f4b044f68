import { maintenance } from "../../juju/index.ts";
import { asUnmet, isSetback } from "../../juju/status.ts";
import {
  inspectSnapFile,
  installedSnap,
  installSnap,
  LOCAL,
  sideloadFoundation,
  sideloadSnap,
  snapFile,
  surveySnap,
} from "../../machine/snaps.ts";
import type { Etcd } from "./declarations.ts";
import { inTurn } from "./turns.ts";

const SNAP = { name: "etcd" };
const DEFAULT_CHANNEL = "3.4/stable";

export async function installEtcd(context: Etcd): Promise<void> {
  const { host, model, report } = context;
  try {
    const core = await model.resource("core");
    if (core) await sideloadFoundation(host, snapFile(host, core));
    const change = await findChange(context);
    if (change) {
      await model.unit.setStatus(maintenance("Installing etcd"));
      await inTurn(context, change);
    }
  } catch (error) {
    // The snap that is there goes on serving.
    if (!installedSnap(host, SNAP.name) || !isSetback(error)) throw error;
    report(asUnmet(error));
  }
  await model.unit.setWorkloadVersion(installedSnap(host, SNAP.name)?.version ?? "");
}

async function findChange({ host, model, options }: Etcd): Promise<(() => Promise<void>) | undefined> {
  const installed = await surveySnap(host, SNAP.name);
  const path = await model.resource("etcd");
  if (!path) {
    const isDue = !installed || (options.channel && options.channel !== installed.channel);
    return isDue ? () => installSnap(host, SNAP, options.channel ?? DEFAULT_CHANNEL) : undefined;
  }
  const file = snapFile(host, path);
  const isInstalled =
    installed?.channel === LOCAL
      ? installed.version === (await model.recall(["snap", file], () => inspectSnapFile(host, file))).version
      : installed?.channel === file.source;
  return isInstalled ? undefined : () => sideloadSnap(host, SNAP, file);
}
