import { ActionFailure, defineAction, param, type Step, type Turn, Unmet } from "../juju/index.ts";
import { installedSnap } from "../machine/snaps.ts";
import type { KubeClient } from "./client.ts";
import { minorNumberOf, objectionToMove, surveyNodes } from "./skew.ts";
import { refreshSnaps, type SnapContext, type SnapSet } from "./snaps.ts";

/** This unit's Node, and a way to see the others. Undefined for a unit that is in no cluster yet. */
type Locate<C> = (context: C) => Promise<{ name: string; api: KubeClient } | undefined>;

const params = {
  force: param.boolean({
    description:
      "Go ahead even if that skips a minor version, breaks Kubernetes' rules on version skew, or stops the last API server that is ready.",
    default: false,
  }),
};

export function upgradeAction<C extends SnapContext>(set: SnapSet<C>, locate: Locate<C>) {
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
      await (await context.need(set.turns.myTurn as Step<SnapContext, Turn>)).seize(call.progress);
      const mayStop = () =>
        set.gate?.(context).catch((error) => {
          throw error instanceof Unmet
            ? new ActionFailure(`Not upgrading. ${error.message}. To insist, add force=true`)
            : error;
        });
      await refreshSnaps(context, { ...set, gate: async () => void (call.params.force || (await mayStop())) }, gate);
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
