import { ActionFailure, defineAction, param, Unmet } from "../juju/index.ts";
import { installedSnap, type Snap } from "../machine/snaps.ts";
import type { KubeClient } from "./client.ts";
import { minorNumberOf, objectionToMove, surveyNodes } from "./skew.ts";
import { refreshSnaps, type SnapContext } from "./snaps.ts";

/** This unit's Node, and a way to see the others. Undefined for a unit that is in no cluster yet. */
type Locate<C> = (context: C) => Promise<{ name: string; api: KubeClient } | undefined>;

export function upgradeAction<C extends SnapContext>(snaps: readonly Snap[], locate: Locate<C>) {
  return defineAction({
    description:
      "Move this unit's Kubernetes snaps to their resources or to the channel option, even to the next minor version. Restarts its daemons.",
    params: {
      force: param.boolean({
        description: "Go ahead even if that skips a minor version or breaks Kubernetes' rules on version skew.",
        default: false,
      }),
    },
    reconcile: true,
    async run(context: C, { params: { force } }) {
      await refreshSnaps(context, snaps, async (from, to) => {
        const objection = !force && (await objectionTo(from, to, () => locate(context)));
        if (objection)
          throw new ActionFailure(`Not moving from ${from} to ${to}: ${objection}. To insist, add force=true`);
      });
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
