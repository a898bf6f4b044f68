import { integrate } from "../../kubernetes/cloud/integration.ts";
import { keepClusterSecret } from "./cluster-secret.ts";
import type { ControlPlane } from "./declarations.ts";

export function integrateWithCloud(context: ControlPlane): Promise<void> {
  const clusterName = async () => (await context.need(keepClusterSecret)).name;
  return integrate(context, { isControlPlane: true, clusterName });
}
