import { type ActionCall, ActionFailure, defineAction, param, Unmet } from "../juju/index.ts";
import { installedSnap, type Snap } from "../machine/snaps.ts";
import type { KubeClient } from "./client.ts";
import { minorNumberOf, objectionToMove, surveyNodes } from "./skew.ts";
import { refreshSnaps, type SnapContext } from "./snaps.ts";

/** This unit's Node, and a way to see the others. Undefined for a unit that is in no cluster yet. */
type Locate<C> = (context: C) => Promise<{ name: string; api: KubeClient } | undefined>;

/** Runs the upgrade when the cluster can do without this unit. */
type Schedule<C> = (context: C, call: ActionCall<{ force: boolean }>, upgrade: () => Promise<void>) => Promise<void>;

const params = {
  force: param.boolean({
    description:
      "Go ahead even if that skips a minor version, breaks Kubernetes' rules on version skew, or stops the last API server that is ready.",
    default: false,
  }),
};

export function upgradeAction<C extends SnapContext>(
  snaps: readonly Snap[],
  locate: Locate<C>,
  schedule: Schedule<C> = (_context, _call, upgrade) => upgrade(),
) {
  return defineAction({
    description:
      "Move this unit's Kubernetes snaps to their resources or to the channel option, even to the next minor version. Restarts its daemons.",
    params,
    reconcile: true,
    async run(context: C, call) {
      const gate = async (from: string, to: string) => {
        const objection = !call.params.force && (await objectionTo(from, to, () => locate(context)));
        if (objection)
          throw new ActionFailure(`Not moving from ${from} to ${to}: ${objection}. To insist, add force=true`);
      };
      await schedule(context, call, () => refreshSnaps(context, snaps, gate));
      return { result: `Upgraded to ${installedSnap(context.host, "kubelet")?.version}` };
    },
  });
}

async function objectionTo(from: string, to: string, locate: () => ReturnType<Locate<never>>) {
  if (Math.abs(minorNumberOf(to) - minorNumberOf(from)) > 1) return "that skips a minor version";
  try {
    const place = await locate();
    const objection = place && objectionToMove(await surveyNodes(place.api), place.name, to);
    return objection && `afterwards, ${objection}`;
  } catch (error) {
    if (!(error instanceof Unmet)) throw error;
    return `the other nodes' versions are unknown (${error.message})`;
  }
}
