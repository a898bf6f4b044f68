import { chooseNodeName } from "../../kubernetes/node/name.ts";
import type { Worker } from "./declarations.ts";

export function nameNode(context: Worker): Promise<string> {
  return chooseNodeName(context, () => context.relations["kube-control"].hasCloudProvider());
}
