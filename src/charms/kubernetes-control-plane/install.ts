import { ensureSnaps, NODE_SNAPS } from "../../kubernetes/snaps.ts";
import type { ControlPlane } from "./declarations.ts";
import { isInService, takeApiServersTurn } from "./rolling.ts";

export const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** The API server comes first, since nothing else may be newer than it. */
export const SNAPS = [...COMPONENTS.map((name) => ({ name })), ...NODE_SNAPS];

export function installSnaps(context: ControlPlane): Promise<void> {
  return ensureSnaps(context, SNAPS, async () => {
    if (await isInService(context)) await context.need(takeApiServersTurn);
  });
}
