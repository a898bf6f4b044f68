import { ensureSnaps, NODE_SNAPS } from "../../kubernetes/snaps.ts";
import type { ControlPlane } from "./declarations.ts";
import { awaitOtherApiServer, turns } from "./rolling.ts";

export const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** The API server comes first, since nothing else may be newer than it. */
export const SNAPS = {
  snaps: [...COMPONENTS.map((name) => ({ name })), ...NODE_SNAPS],
  turns,
  gate: awaitOtherApiServer,
};

export const installSnaps = (context: ControlPlane): Promise<void> => ensureSnaps(context, SNAPS);
