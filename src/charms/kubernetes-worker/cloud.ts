import { integrate } from "../../kubernetes/cloud/integration.ts";
import { requestCredentials } from "./credentials.ts";
import type { Worker } from "./declarations.ts";

export function integrateWithCloud(context: Worker): Promise<void> {
  const clusterName = async () => (await context.need(requestCredentials)).facts.name;
  return integrate(context, { isControlPlane: false, clusterName });
}
