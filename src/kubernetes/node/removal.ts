/**
 * Draining and deleting the Nodes of units that are leaving. The leader and the leaver may both be at it. Neither uses
 * `kubectl drain`, which would go on waiting for the pods of a machine that has died, or of a Node that is deleted.
 */
import type { V1Node, V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import { maintenance } from "../../juju/index.ts";
import type { KubeClient } from "../client.ts";
import { isNodeReady } from "../skew.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";

/** When the drain began. It is on the Node so that a second drainer, a new leader and a retried hook share one deadline. */
const VACATING_SINCE = "juju.is/vacating-since.v1";
const PAUSE_MS = 2000;

interface Drain {
  readonly name: string;
  readonly uid: string | undefined;
  readonly deadline: number;
  /** Those that were there at the cordon. One that tolerates it might otherwise come back for ever. */
  readonly podUids: ReadonlySet<string | undefined>;
}

/** Whether somebody who knew that its unit is leaving has begun to drain it. */
export const isVacating = (node: V1Node): boolean => !!node.metadata?.annotations?.[VACATING_SINCE];

/** Evicts their pods, within disruption budgets and for up to `drain-timeout`, and deletes the Nodes. */
export async function removeNodes(context: NodeContext, api: KubeClient, nodes: readonly V1Node[]): Promise<void> {
  const drains = new Set<Drain>();
  // All are cordoned first, so that no pod moves from one to another.
  for (const node of nodes) {
    const drain = await startDrain(context, api, node);
    if (drain) drains.add(drain);
    else await deleteNode(context, api, node.metadata ?? {});
  }
  while (drains.size > 0) {
    await context.model.unit.setStatus(maintenance(`Draining ${[...drains].map(({ name }) => name).join(", ")}`));
    for (const drain of drains) if (await advance(context, api, drain)) drains.delete(drain);
    if (drains.size > 0) await context.host.clock.sleep(PAUSE_MS);
  }
}

/** Undefined if there is nothing to wait for. */
async function startDrain({ host, options }: NodeContext, api: KubeClient, node: V1Node): Promise<Drain | undefined> {
  const { name = "", uid, annotations } = node.metadata ?? {};
  const timeoutMs = options["drain-timeout"];
  if (timeoutMs === 0 || !isNodeReady(node)) return undefined;

  const now = host.clock.now().getTime();
  // Another machine's clock may be ahead.
  const since = Math.min(Date.parse(annotations?.[VACATING_SINCE] ?? "") || now, now);
  await api.patch(nodePath(name), {
    metadata: { annotations: { [VACATING_SINCE]: new Date(since).toISOString() } },
    spec: { unschedulable: true },
  });
  const podUids = new Set((await podsToEvict(api, name)).map((pod) => pod.uid));
  return podUids.size > 0 ? { name, uid, deadline: since + timeoutMs, podUids } : undefined;
}

/** One round of evictions. Resolves to whether the Node is gone. */
async function advance(context: NodeContext, api: KubeClient, { name, uid, deadline, podUids }: Drain) {
  const node = await api.get<V1Node>(nodePath(name));
  if (!node || node.metadata?.uid !== uid) return true;

  const staying: string[] = [];
  for (const pod of isNodeReady(node) ? await podsToEvict(api, name) : []) {
    if (!podUids.has(pod.uid)) continue;
    const refusal = pod.deletionTimestamp ? undefined : await api.evict(pod);
    staying.push(`${pod.namespace}/${pod.name} (${refusal ?? "still stopping"})`);
  }
  if (staying.length > 0) {
    if (context.host.clock.now().getTime() < deadline) return false;
    context.log.warn(`drain-timeout is over, and these pods go with Node ${name}: ${staying.join(", ")}`);
  }
  await deleteNode(context, api, { name, uid });
  return true;
}

async function podsToEvict(api: KubeClient, node: string): Promise<V1ObjectMeta[]> {
  const pods = await api.list<V1Pod>("/api/v1/pods", { fieldSelector: `spec.nodeName=${node}` });
  return pods.filter(isWorthEvicting).map(({ metadata = {} }) => metadata);
}

/** A DaemonSet's pod and a static one belong to the machine, and one that has ended disturbs nobody. */
function isWorthEvicting({ metadata, status }: V1Pod): boolean {
  const controller = metadata?.ownerReferences?.find(({ controller }) => controller)?.kind;
  return !["DaemonSet", "Node"].includes(controller ?? "") && !["Succeeded", "Failed"].includes(status?.phase ?? "");
}

async function deleteNode({ log }: NodeContext, api: KubeClient, { name = "", uid }: V1ObjectMeta): Promise<void> {
  await api.delete(nodePath(name), { uid });
  log.info(`Deleted Node ${name}`);
}
