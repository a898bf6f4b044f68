import { integrate } from "../../../kubernetes/cloud.ts";
import { chooseNodeName } from "../../../kubernetes/node/name.ts";
import type { ControlPlane } from "../declarations.ts";
import { keepClusterSecret } from "./secret.ts";

/** The relation's existence is its whole message. */
export async function hasCloudProvider({ relations }: ControlPlane): Promise<boolean> {
  return (await relations["external-cloud-provider"].relations()).length > 0;
}

export function nameNode(context: ControlPlane): Promise<string> {
  return chooseNodeName(context, () => hasCloudProvider(context));
}

export function integrateWithCloud(context: ControlPlane): Promise<void> {
  const clusterName = async () => (await context.need(keepClusterSecret)).name;
  return integrate(context, { isControlPlane: true, clusterName });
}
