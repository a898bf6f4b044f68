import { blocked } from "../../juju/index.ts";
import type { Balancer } from "./declarations.ts";

export async function refuseRetiredRelation({ model, relations }: Balancer): Promise<void> {
  const [relation] = await relations.apiserver.relations();
  if (!relation) return;
  const command = `juju remove-relation ${model.app.name}:apiserver ${(await relation.appName()) ?? "<application>"}`;
  throw blocked(`The apiserver relation is retired in favour of lb-consumers: ${command}`);
}
