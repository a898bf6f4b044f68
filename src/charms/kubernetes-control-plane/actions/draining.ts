import { drainActions } from "../../../kubernetes/node/draining.ts";
import type { ControlPlane } from "../declarations.ts";
import { nameNode } from "../identity.ts";
import { writeKubeconfigs } from "../kubeconfigs.ts";

export const { drain, uncordon } = drainActions(async ({ need }: ControlPlane) => {
  await need(writeKubeconfigs);
  return need(nameNode);
});
