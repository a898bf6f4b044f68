import { type ActionResults, blocked, type Context, maintenance, Unmet } from "../juju/index.ts";
import { SetupError } from "../machine/command.ts";
import { installedSnap, installSnap, type Snap, versionInStore } from "../machine/snaps.ts";
import type { nodeOptions } from "./node/options.ts";

type SnapContext = Context<Pick<typeof nodeOptions, "channel">>;

export const NODE_SNAPS: readonly Snap[] = ["kubectl", "kubelet", "kube-proxy"].map((name) => ({
  name,
  classic: true,
}));

const minorOf = (versionOrChannel: string) => /^v?(\d+\.\d+)/.exec(versionOrChannel)?.[1];

/**
 * Puts the snaps on the `channel` option, asking the store only if one is not. Another minor version waits for the
 * `upgrade` action. Whatever holds a change up, the snaps that are there go on being configured.
 */
export async function ensureSnaps(context: SnapContext, snaps: readonly Snap[]): Promise<void> {
  const { host, options, report } = context;
  const pending = snaps.filter(({ name }) => installedSnap(host, name)?.channel !== options.channel);
  try {
    if (pending.length > 0) await moveSnaps(context, pending, false);
  } catch (error) {
    const problem = error instanceof SetupError ? blocked(error.message) : error;
    if (!(problem instanceof Unmet) || snaps.some(({ name }) => !installedSnap(host, name))) throw problem;
    report(problem);
  }
  await context.model.unit.setWorkloadVersion(installedSnap(host, "kubelet")?.version ?? "");
}

export function upgradeAction(snaps: readonly Snap[]) {
  return {
    description:
      "Move this unit's Kubernetes snaps to the channel option, even across minor versions. Restarts its daemons.",
    reconcile: true,
    async run(context: SnapContext): Promise<ActionResults> {
      await moveSnaps(context, snaps, true);
      return { result: `Upgraded to ${installedSnap(context.host, "kubelet")?.version}` };
    },
  };
}

/** Checks every snap before it touches any, so that a bad channel leaves no mixture of versions. */
async function moveSnaps(
  { host, model, options }: SnapContext,
  snaps: readonly Snap[],
  isUpgrade: boolean,
): Promise<void> {
  const { channel } = options;
  for (const { name } of snaps) {
    const offered = await versionInStore(host, name, channel);
    if (!offered) throw blocked(`The ${name} snap has no channel ${channel}: correct the channel option`);
    const installed = installedSnap(host, name)?.version;
    if (installed && !isUpgrade && minorOf(installed) !== minorOf(offered)) {
      throw blocked(`Needs manual upgrade from ${installed} to ${offered}: juju run ${model.unit.name} upgrade`);
    }
  }
  for (const snap of snaps) {
    await model.unit.setStatus(maintenance(`Installing ${snap.name}`));
    await installSnap(host, snap, channel);
  }
}
