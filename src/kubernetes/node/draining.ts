/**
 * Draining a Node: for an operator, for a unit that is leaving, and for a restart. It takes no more than a kubelet's
 * rights. `kubectl drain` needs others, and would go on waiting for the pods of a machine that has died.
 */

import type { V1Node, V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import {
  ActionFailure,
  type Context,
  defineAction,
  durationWithin,
  maintenance,
  param,
  type Step,
  unitRecord,
  waiting,
} from "../../juju/index.ts";
import { some } from "../../machine/messages.ts";
import type { KubeClient } from "../client.ts";
import { isNodeReady } from "../skew.ts";
import { commandToListPods } from "./health.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";

export function drainActions(connect: Step<NodeContext, KubeClient>, nameNode: Step<NodeContext, string>) {
  async function findNode({ need }: NodeContext) {
    const [api, node] = [await need(connect), await need(nameNode)];
    if (!(await api.get(nodePath(node)))) throw new ActionFailure(`Node ${node} is not registered`);
    return { api, node };
  }

  const drain = defineAction({
    description:
      "Cordon this unit's Node and evict its pods, as far as their disruption budgets allow. DaemonSets' pods stay. If it fails, the Node stays cordoned.",
    params: {
      timeout: param.string({
        description: "When to give up, such as `90s` or `1h`. The machine runs no hook meanwhile.",
        default: "5m",
        parse: durationWithin("1s", "1d"),
      }),
      force: param.flag("Evict pods that no controller would replace, too."),
      "delete-emptydir-data": param.flag("Evict pods that have emptyDir volumes, too, whose data is then lost."),
    },
    async run(context: NodeContext, { params }) {
      const { api, node } = await findNode(context);
      // The cordon is the operator's from now on.
      restartDrainOf(context).remove();
      await api.patch(nodePath(node), { spec: { unschedulable: true } });
      const pods = await podsToEvict(api, node);
      const objections = [
        { flag: "force", cause: "declare no controller", pods: pods.filter((pod) => !controllerOf(pod)) },
        { flag: "delete-emptydir-data", cause: "have emptyDir volumes", pods: pods.filter(hasEmptyDir) },
      ] as const;
      const reasons = objections
        .filter(({ flag, pods }) => pods.length > 0 && !params[flag])
        .map(({ flag, cause, pods }) => `pods that ${cause} need ${flag}=true: ${some(pods.map(nameOf))}`);
      if (reasons.length > 0) throw new ActionFailure(`Cannot drain ${node}: ${reasons.join("; ")}`);

      const staying = await evictUntil(context, api, node, pods, context.host.clock.now().getTime() + params.timeout);
      if (staying.length > 0) throw new ActionFailure(`Cannot drain ${node} in time: ${some(staying)}`);
      return { result: `Drained ${node}`, output: pods.map((pod) => `${nameOf(pod)} evicted`).join("\n") };
    },
  });

  const uncordon = defineAction({
    description: "Let pods be scheduled on this unit's Node again.",
    async run(context: NodeContext) {
      const { api, node } = await findNode(context);
      await api.patch(nodePath(node), { spec: { unschedulable: null } });
      return { result: `Uncordoned ${node}` };
    },
  });
  return { drain, uncordon };
}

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

/**
 * Evicts their pods, within disruption budgets and for up to `drain-timeout`, and deletes the Nodes. The leader and the
 * leaver may both be at it.
 */
export async function removeNodes(
  context: NodeContext,
  api: KubeClient,
  nodes: readonly V1Node[],
  remove = (node: V1ObjectMeta) => deleteNode(context, api, node),
): Promise<void> {
  const drains = new Set<Drain>();
  // All are cordoned first, so that no pod moves from one to another.
  for (const node of nodes) {
    const drain = await startDrain(context, api, node);
    if (drain) drains.add(drain);
    else await remove(node.metadata ?? {});
  }
  while (drains.size > 0) {
    await context.model.unit.setStatus(maintenance(`Draining ${[...drains].map(({ name }) => name).join(", ")}`));
    for (const drain of drains) if (await advance(context, api, drain, remove)) drains.delete(drain);
    if (drains.size > 0) await context.host.clock.sleep(PAUSE_MS);
  }
}

/** Undefined if there is nothing to wait for. */
async function startDrain({ host, options }: NodeContext, api: KubeClient, node: V1Node): Promise<Drain | undefined> {
  const { name = "", uid, annotations } = node.metadata ?? {};
  const timeoutMs = options["drain-timeout"];
  const now = host.clock.now().getTime();
  // Another machine's clock may be ahead.
  const since = Math.min(Date.parse(annotations?.[VACATING_SINCE] ?? "") || now, now);
  await api.patch(nodePath(name), {
    metadata: { annotations: { [VACATING_SINCE]: new Date(since).toISOString() } },
    spec: { unschedulable: true },
  });
  if (timeoutMs === 0 || !isNodeReady(node)) return undefined;
  const podUids = uidsOf(await podsToEvict(api, name));
  return podUids.size > 0 ? { name, uid, deadline: since + timeoutMs, podUids } : undefined;
}

/** One round of evictions. Resolves to whether the drain is over. */
async function advance(
  context: NodeContext,
  api: KubeClient,
  drain: Drain,
  remove: (node: V1ObjectMeta) => Promise<void>,
) {
  const { name, uid, deadline, podUids } = drain;
  const node = await api.get<V1Node>(nodePath(name));
  if (!node || node.metadata?.uid !== uid) return true;

  const staying = isNodeReady(node) ? await evict(api, name, podUids) : [];
  if (staying.length > 0) {
    if (context.host.clock.now().getTime() < deadline) return false;
    context.log.warn(`drain-timeout is over, and these pods go with Node ${name}: ${staying.join(", ")}`);
  }
  await remove({ name, uid });
  return true;
}

/** Tries each of these pods once. Resolves to those that are still there, with the reason. */
async function evict(api: KubeClient, node: string, podUids: Drain["podUids"]): Promise<string[]> {
  const staying: string[] = [];
  for (const { metadata: pod = {} } of await podsToEvict(api, node)) {
    if (!podUids.has(pod.uid)) continue;
    const refusal = pod.deletionTimestamp ? undefined : await api.evict(pod);
    staying.push(`${pod.namespace}/${pod.name} (${refusal ?? "still stopping"})`);
  }
  return staying;
}

async function evictUntil({ host }: Context, api: KubeClient, node: string, pods: readonly V1Pod[], deadline: number) {
  for (;;) {
    const staying = await evict(api, node, uidsOf(pods));
    if (staying.length === 0 || host.clock.now().getTime() >= deadline) return staying;
    await host.clock.sleep(PAUSE_MS);
  }
}

async function podsToEvict(api: KubeClient, node: string): Promise<V1Pod[]> {
  return (await api.list<V1Pod>("/api/v1/pods", { fieldSelector: `spec.nodeName=${node}` })).filter(isWorthEvicting);
}

const uidsOf = (pods: readonly V1Pod[]) => new Set(pods.map(({ metadata }) => metadata?.uid));

const nameOf = ({ metadata }: V1Pod) => `${metadata?.namespace}/${metadata?.name}`;

const hasEmptyDir = ({ spec }: V1Pod) => spec?.volumes?.some(({ emptyDir }) => emptyDir);

const controllerOf = ({ metadata }: V1Pod) => metadata?.ownerReferences?.find(({ controller }) => controller)?.kind;

/** A DaemonSet's pod and a static one belong to the machine, and one that has ended disturbs nobody. */
const isWorthEvicting = (pod: V1Pod) =>
  !["DaemonSet", "Node"].includes(controllerOf(pod) ?? "") &&
  !["Succeeded", "Failed"].includes(pod.status?.phase ?? "");

export async function deleteNode(
  { log }: NodeContext,
  api: KubeClient,
  { name = "", uid }: V1ObjectMeta,
): Promise<void> {
  await api.delete(nodePath(name), { uid });
  log.info(`Deleted Node ${name}`);
}

/** For a machine that is known to be gone, though its Node may say that it is Ready. Kubernetes would leave its pods a minute. */
export async function discardNode(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  await deleteNode(context, api, { name });
  for (const { metadata: pod } of await podsToEvict(api, name))
    await api.delete(`/api/v1/namespaces/${pod?.namespace}/pods/${pod?.name}?gracePeriodSeconds=0`);
}

/** It is written before the cordon, so that a killed hook leaves the next one its deadline and the duty to uncordon. */
const restartDrainOf = (context: Context) =>
  unitRecord(context, "restart-drain", v.object({ node: v.string(), since: v.number(), wasCordoned: v.boolean() }));

export const isDrainedForRestart = (context: Context): boolean => !!restartDrainOf(context).read();

/** Cordons the Node until `uncordonAfterRestart`. Resolves to when that began, or to undefined if there is to be no drain. */
async function cordonForRestart(context: NodeContext, api: KubeClient, name: string): Promise<number | undefined> {
  const { host, model, options } = context;
  const node = options["drain-timeout"] > 0 && (await api.get<V1Node>(nodePath(name)));
  if (!node) return undefined;
  const now = host.clock.now().getTime();
  const drain = restartDrainOf(context).read() ?? { node: name, since: now, wasCordoned: !!node.spec?.unschedulable };
  restartDrainOf(context).write(drain);
  await model.unit.setStatus(maintenance(`Draining ${name}`));
  await api.patch(nodePath(name), { spec: { unschedulable: true } });
  return drain.since;
}

/** The Node outlives this drain, so it destroys nothing: a pod that stays runs on through the restart. */
export async function drainForRestart(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const since = await cordonForRestart(context, api, name);
  if (since === undefined) return;
  // What the `drain` action evicts unless it is told more.
  const pods = (await podsToEvict(api, name)).filter((pod) => controllerOf(pod) && !hasEmptyDir(pod));
  const staying = await evictUntil(context, api, name, pods, since + context.options["drain-timeout"]);
  if (staying.length > 0)
    context.log.warn(`drain-timeout is over, and these pods stay on Node ${name}: ${staying.join(", ")}`);
}

/** Stops the step until every pod that a controller would replace has gone, however long its budget holds it. */
export async function drainInFull(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const { event, host, model, options } = context;
  const since = await cordonForRestart(context, api, name);
  if (since === undefined) return;
  // A drain that is held must not slow every hook.
  const from = ["update-status", "reconcile"].includes(event.name) ? host.clock.now().getTime() : since;
  const pods = (await podsToEvict(api, name)).filter(controllerOf);
  const staying = await evictUntil(context, api, name, pods, from + options["drain-timeout"]);
  if (staying.length === 0) return;
  await keepCordoned(context);
  const look = commandToListPods(model.unit.name, name);
  throw waiting(`Waiting to drain ${name}: ${some(staying, 2)}`, { code: "drain-held", look });
}

/** As a step, it is one for each hook. */
const cordonUse = () => ({ isNeeded: false });

/** Keeps this hook from uncordoning the Node. */
export async function keepCordoned({ need }: Context): Promise<void> {
  (await need(cordonUse)).isNeeded = true;
}

export async function uncordonAfterRestart(context: Context, api: KubeClient): Promise<void> {
  if ((await context.need(cordonUse)).isNeeded) return;
  const drain = restartDrainOf(context).read();
  const node = drain && !drain.wasCordoned && (await api.get<V1Node>(nodePath(drain.node)));
  if (node && !isVacating(node)) await api.patch(nodePath(drain.node), { spec: { unschedulable: null } });
  restartDrainOf(context).remove();
}
