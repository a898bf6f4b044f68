import type { V1Node } from "@kubernetes/client-node";
import { waiting } from "../../juju/index.ts";
import type { KubeClient } from "../../kubernetes/client.ts";
import { unitOf, untilRestart } from "../../kubernetes/component.ts";
import { nodePath } from "../../kubernetes/node/name.ts";
import { formatTaint, type Taint } from "../../kubernetes/node/syntax.ts";
import { poll } from "../../machine/poll.ts";
import { connectAsClient } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { firstTaints } from "./first-taints.ts";
import { nameNode } from "./identity.ts";
import { runKubelet } from "./node.ts";

/** Lists the taints that came from the option. It is on the Node so that it lasts exactly as long as they do. */
const MANAGED = "juju.is/managed-taints.v1";
const PATIENCE_MS = 10_000;

/** A Node has one taint for each key and effect. */
const slotOf = ({ key, effect }: Taint) => `${key}:${effect}`;
const spell = (taints: readonly Taint[]) => taints.map(formatTaint).sort().join();

/** Keeps the Node's taints in step with the option, and leaves those of others alone. */
export async function taintNode(context: Worker): Promise<void> {
  const { host, options, need } = context;
  await need(runKubelet);
  const [api, name, first] = [await need(connectAsClient), await need(nameNode), await need(firstTaints)];
  const attempt = () => applyTaints(api, nodePath(name), options.taints, first);
  const isDone = await untilRestart(context, unitOf("kubelet"), ["taints", options.taints], async () => {
    return (await poll(host.clock, PATIENCE_MS, attempt)) ?? false;
  });
  if (!isDone) throw waiting(`Waiting to taint Node ${name}, which keeps changing`);
}

/** Resolves to false if something else changed the Node meanwhile. */
async function applyTaints(api: KubeClient, path: string, wanted: readonly Taint[], first: readonly Taint[]) {
  const { metadata, spec } = (await api.get<V1Node>(path)) ?? {};
  const current = spec?.taints ?? [];
  const managedBefore = metadata?.annotations?.[MANAGED] ?? first.map(slotOf).join();
  const managed = wanted.map(slotOf).join();

  const own = `${managedBefore},${managed}`.split(",");
  const taints = [...current.filter((taint) => !own.includes(slotOf(taint))), ...wanted];
  if (spell(taints) === spell(current) && managed === managedBefore) return true;
  const changes = { metadata: { annotations: { [MANAGED]: managed } }, spec: { taints } };
  return api.patchVersion(path, metadata?.resourceVersion, changes);
}
