/** What a unit does as a node, be it a worker or a control plane. */

import type { Order, Progress } from "../../interfaces/kube-control/index.ts";
import type { PodNetwork } from "../../interfaces/kubernetes-cni.ts";
import { onSetback, type Step, type Turns, type Unmet } from "../../juju/index.ts";
import { cisBenchmark } from "../cis/action.ts";
import type { ApiAccess, KubeClient } from "../client.ts";
import { integrate } from "../cloud.ts";
import { component, restrictSnapFiles } from "../component.ts";
import { placeSpareFiles } from "../settings/files.ts";
import { dropRefusedCheckpoints, restartKubelet, wouldOutdateCheckpoints } from "./checkpoints.ts";
import { drainActions, drainForRestart, isDrainedForRestart, uncordonAfterRestart } from "./draining.ts";
import { awaitReadiness, awaitRegistration, requireRuntime } from "./health.ts";
import { type KubeletFacts, kubeletSettings } from "./kubelet.ts";
import { ensureLabels, type Labelled } from "./labels.ts";
import { keepNodeName } from "./name.ts";
import type { NodeContext } from "./options.ts";
import { proxySettings } from "./proxy.ts";
import { rebootOnOrder } from "./reboot.ts";

export interface NodeSpec<C> {
  readonly turns: Turns<C>;
  readonly name: Step<C, string>;
  /** Gives what keeps the snaps from where they should be. */
  readonly snaps: Step<C, { obstacle?: Unmet }>;
  readonly order: Step<C, Order | undefined>;
  /** Where the control plane's leader looks for how an order has ended. */
  readonly progress: {
    read(context: C): Promise<Progress | undefined>;
    write(context: C, progress: Progress | undefined): Promise<void>;
  };
  rebootGate?(context: C): Promise<void>;
  /** The id of etcd's last restore, if it has had one, once the API serves that data. */
  readonly restoration: Step<C, string | undefined>;
  /** The options that this reads are rolled back with the kubelet's own. */
  kubelet(context: C): Promise<KubeletFacts>;
  readonly proxyAccess: Step<C, ApiAccess>;
  readonly podNetwork: Step<C, PodNetwork | undefined>;
  /** A client that may do what the kubelet may: read, cordon and drain the Node, and set most of its labels. */
  readonly client: Step<C, KubeClient>;
  /** One with admin rights, if the unit has them. */
  readonly admin: Step<C, KubeClient | undefined>;
  readonly clusterName: Step<C, string>;
  readonly isControlPlane: boolean;
}

export function defineNode<C extends NodeContext>(definition: NodeSpec<C>) {
  // Each step is given the charm's own context, which the type of `need` cannot say of a generic one.
  const spec = definition as NodeSpec<NodeContext>;
  const { turns, restoration: dataEpoch } = spec;

  async function drain(context: NodeContext): Promise<void> {
    await drainForRestart(context, await context.need(spec.client), await context.need(spec.name));
  }

  const kubelet = component<NodeContext>({
    name: "kubelet",
    option: "kubelet-extra-args",
    turns,
    dataEpoch,
    async settings(context) {
      const { host, need } = context;
      const facts = await spec.kubelet(context);
      const { config, ...settings } = await kubeletSettings(context, await need(spec.name), facts);
      await need(dropRefusedCheckpoints);
      return {
        ...settings,
        async beforeRestart() {
          if (wouldOutdateCheckpoints(host, { config, args: settings.extraArgs })) await need(drain);
        },
        restart: () => restartKubelet(host),
      };
    },
  });

  /** Is stopped until the kubelet runs on today's facts and its Node exists, Ready or not. */
  async function runKubelet(context: NodeContext): Promise<void> {
    await context.need(kubelet);
    await awaitRegistration(context, await context.need(spec.client), await context.need(spec.name));
    keepNodeName(context);
  }

  /** On the new settings or the old, whichever the kubelet has come up on. */
  async function uncordon(context: NodeContext): Promise<void> {
    await context.want(reboot);
    if (!isDrainedForRestart(context)) return;
    await context.need(kubelet.running);
    await uncordonAfterRestart(context, await context.need(spec.client));
  }

  const runProxy = component<NodeContext>({
    name: "kube-proxy",
    option: "proxy-extra-args",
    turns,
    dataEpoch,
    async settings(context) {
      const { need } = context;
      const network = await need(spec.podNetwork);
      // kube-proxy learns its address and IP family from the Node.
      await need(runKubelet);
      return proxySettings(context, await need(spec.name), await need(spec.proxyAccess), network);
    },
  });

  async function findRunningNode({ need }: NodeContext) {
    for (const daemon of [kubelet, runProxy]) await need(daemon.running);
    return { api: await need(spec.client), name: await need(spec.name) };
  }

  const reboot = (context: NodeContext) =>
    rebootOnOrder(context, { turns, order: spec.order, node: findRunningNode, gate: spec.rebootGate });

  const failureIn = ({ status }: Unmet) => status.name === "blocked" && ("failed" as const);

  async function outcomeOf({ need }: NodeContext, { task }: Order) {
    if (task.name === "reboot") await need(reboot);
    const { obstacle } = await need(spec.snaps);
    if (obstacle && task.name === "upgrade") return failureIn(obstacle);
    await need(uncordon);
    return "done" as const;
  }

  async function answerOrder(context: NodeContext): Promise<void> {
    const { need } = context;
    const [order, last] = [await need(spec.order), await spec.progress.read(context)];
    if (!order || (last?.id === order.id && last.outcome === "done")) return;
    const outcome = order.isDue && (await outcomeOf(context, order).catch(onSetback(failureIn)));
    // What it said of an earlier order can stay, which spares the leader a hook.
    if (outcome || last?.id === order.id)
      await spec.progress.write(context, outcome ? { id: order.id, outcome } : undefined);
  }

  async function labelNode(context: NodeContext): Promise<Labelled> {
    const { need } = context;
    await need(runKubelet);
    return ensureLabels(context, await need(spec.name), await need(spec.client), await need(spec.admin));
  }

  async function requireReadiness(context: NodeContext): Promise<void> {
    const { need } = context;
    // A network plugin that has yet to speak needs a hook of its own, which cannot run until this one ends.
    for (const cause of [requireRuntime, runKubelet, spec.podNetwork]) await need<unknown>(cause);
    await awaitReadiness(context, await need(spec.client), await need(spec.name));
  }

  const integrateWithCloud = (context: NodeContext) =>
    integrate(context, spec.isControlPlane, () => context.need(spec.clusterName));

  const nodeSteps = [
    requireRuntime,
    runKubelet,
    runProxy,
    uncordon,
    labelNode,
    requireReadiness,
    integrateWithCloud,
    restrictSnapFiles,
    placeSpareFiles,
    answerOrder,
  ];
  const nodeActions = {
    ...drainActions(spec.client, spec.name),
    "cis-benchmark": cisBenchmark({ targets: spec.isControlPlane ? ["master", "controlplane", "node"] : ["node"] }),
  };
  return { runKubelet, runProxy, labelNode, nodeSteps, nodeActions };
}
