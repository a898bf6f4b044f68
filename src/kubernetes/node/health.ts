/** Whether a node works. The unit's status and `doctor` both come from here. */

import type { V1Node, V1NodeSystemInfo } from "@kubernetes/client-node";
import * as v from "valibot";
import { reconcile, restart } from "../../juju/doctor/fault.ts";
import { blocked, type Details, observe, onSetback, Unmet, unitRecord, waiting } from "../../juju/index.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import type { Host } from "../../machine/host.ts";
import { oneLine } from "../../machine/messages.ts";
import { poll } from "../../machine/poll.ts";
import { invocationOf, isInstalled, systemctl } from "../../machine/systemd.ts";
import type { KubeClient } from "../client.ts";
import { configuredFlag, KUBELET } from "../component.ts";
import { KUBELET_KUBECONFIG } from "../paths.ts";
import { isNodeReady } from "../skew.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";
import { networkConfigs } from "./pod-network.ts";

/** The runtime may be between two runs, or the machine still booting. */
const RUNTIME_PATIENCE_MS = 5000;
const REGISTRATION_PATIENCE_MS = 30_000;
/** A kubelet looks at its runtime every 5 seconds, and reports every 10. */
const READINESS_PATIENCE_MS = 60_000;
/** After a boot, the pod network has to start as well. */
const RETURN_PATIENCE_MS = 3 * 60_000;

const restartAndReconcile = (service: string, unit: string) => `${restart(service, unit)} && ${reconcile(unit)}`;

/** containerd and CRI-O name their service as they do their socket. Of any other runtime, only the Node can tell. */
function runtimeOf(host: Host): string | undefined {
  const socket = configuredFlag(host, "kubelet", "container-runtime-endpoint") ?? "";
  const name = /^(?:unix:\/\/)?(?:\/var)?\/run\/(\w+)\/\1\.sock$/.exec(socket)?.[1];
  return name && isInstalled(host, `${name}.service`) ? `${name}.service` : undefined;
}

/** It costs no process and no request, and knows long before the Node does. */
export async function requireRuntime({ host, model }: NodeContext): Promise<void> {
  const runtime = runtimeOf(host);
  const patienceMs = model.isReadOnly ? 0 : RUNTIME_PATIENCE_MS;
  if (!runtime || (await poll(host.clock, patienceMs, async () => invocationOf(host, runtime)))) return;
  throw blocked(`The container runtime ${runtime} is not running`, {
    code: "runtime-down",
    subject: "container-runtime",
    mend: restartAndReconcile(runtime, model.unit.name),
    isBrief: true,
  });
}

/** Any kubelet may read its own Node, so a refusal means that the token is somebody else's. */
function blameToken(error: unknown): never {
  if (!(error instanceof Unmet) || error.fault.code !== "api-refusal") throw error;
  throw blocked(error.message, { code: error.fault.code, subject: "tokens" });
}

/** Stops the step until this machine's Node exists. */
export async function awaitRegistration(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const { host, log } = context;
  const exists = () => api.get(nodePath(name)).then(Boolean, blameToken);
  const find = () =>
    poll(host.clock, REGISTRATION_PATIENCE_MS, () => observe(context, { on: ["node", name], daemon: KUBELET }, exists));
  if (await find()) return;

  // A kubelet registers only as it starts, so it would never replace a Node that was deleted.
  log.warn(`Restarting the kubelet, since Node ${name} does not exist`);
  await systemctl(host, "restart", KUBELET);
  if (await find()) return;
  throw waiting(`Waiting for Node ${name} to register: see journalctl -u ${KUBELET}`, { subject: "node" });
}

/**
 * No hook says that a Node has turned Ready, so this waits for it. It does so once for each run of the kubelet and the
 * runtime and each pod network, and not at all without one: a Node that stays unready does not slow every hook.
 */
export async function awaitReadiness(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const { host } = context;
  const awaited = unitRecord(context, "readiness-awaited", v.string());
  const runs = [KUBELET, runtimeOf(host)].map((unit) => unit && invocationOf(host, unit));
  const networks = networkConfigs(host);
  const situation = fingerprint(runs, networks);
  const patienceMs = networks.length > 0 && awaited.read() !== situation ? READINESS_PATIENCE_MS : 0;

  let fault: Unmet | undefined;
  async function isReady(client: KubeClient): Promise<boolean> {
    const node = await client.get<V1Node>(nodePath(name));
    if (!node) throw waiting(`Node ${name} has been deleted`, { subject: "node" });
    fault = await faultOfNode(context, node);
    return !fault;
  }
  // An API that is away says nothing of a Node that was Ready, and the hook that brings its new address may be next.
  const isStillReady = () => isReady(api.impatient).catch(onSetback(({ fault }) => fault.code === "api-away"));
  await observe<boolean>(context, { on: ["node ready", name], daemon: KUBELET, isVital: true }, async (wasReady) => {
    return (wasReady && (await isStillReady())) || !!(await poll(host.clock, patienceMs, () => isReady(api)));
  });
  if (!fault) return awaited.remove();
  awaited.write(situation);
  throw fault;
}

/** Resolves to what is wrong unless the Node turns Ready. Until `isNews`, its status is from before the kubelet stopped. */
export async function awaitReturn(
  host: Host,
  api: KubeClient,
  name: string,
  isNews: (info: V1NodeSystemInfo | undefined) => boolean,
): Promise<string | undefined> {
  const isBack = await poll(host.clock, RETURN_PATIENCE_MS, async () => {
    const node = await api.get<V1Node>(nodePath(name));
    return node && isNodeReady(node) && isNews(node.status?.nodeInfo);
  });
  return isBack ? undefined : `Node ${name} has not turned Ready`;
}

export const commandToListPods = (unit: string, node: string): string =>
  `juju exec --unit ${unit} -- /snap/bin/kubectl --kubeconfig=${KUBELET_KUBECONFIG} get pods --all-namespaces --field-selector=spec.nodeName=${node}`;

/** Undefined for a Node that is Ready. */
export async function faultOfNode(context: NodeContext, node: V1Node): Promise<Unmet | undefined> {
  const { host, model, options, relations } = context;
  const ready = node.status?.conditions?.find(({ type }) => type === "Ready");
  if (ready?.status === "True") return undefined;
  const fault = (cause: string, details: Details) =>
    waiting(`Node ${node.metadata?.name} is not Ready: ${cause}`, { subject: "node", isBrief: true, ...details });

  const unit = model.unit.name;
  if (networkConfigs(host).length > 0 || !/network/i.test(ready?.message ?? "")) {
    const said = oneLine(ready?.message ?? "its kubelet has not reported");
    const culprit = (/runtime|PLEG/.test(said) && runtimeOf(host)) || KUBELET;
    return fault(said, { code: "node-not-ready", mend: restartAndReconcile(culprit, unit) });
  }
  const code = "no-pod-network";
  if (options["ignore-missing-cni"] && !(await relations.cni.isRelated())) {
    const mend = `juju integrate ${model.app.name}:cni calico`;
    return fault("it has no pod network, so install one or relate one", { code, mend });
  }
  const look = commandToListPods(unit, `${node.metadata?.name}`);
  return fault("its network plugin has not set the pod network up yet", { code, look });
}
