/** The control plane's leader runs the gateway. A worker asks for it, and is not active until its own pod is ready. */
import type { V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import { GATEWAY_POD_LABEL, GATEWAY_PORTS } from "../../interfaces/kube-control/index.ts";
import { active, badOption, blocked, observe, unitRecord, waiting } from "../../juju/index.ts";
import { KUBELET } from "../../kubernetes/component.ts";
import { commandToListPods } from "../../kubernetes/node/health.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { poll } from "../../machine/poll.ts";
import { holderOfPort } from "../../machine/sockets.ts";
import { connectAsKubelet, nameNode } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { hasController, surveyPods } from "./ingress.ts";
import { labelNode } from "./node.ts";

/** Its image has to be pulled, and ingress-nginx may take a minute to give the ports up. */
const PATIENCE_MS = 90_000;

export async function runGateway(context: Worker): Promise<void> {
  const { options, relations, need, want, report } = context;
  const { uid } = await need(labelNode);
  const isClear = options.gateway && !!(await want(clearPorts));
  await relations["kube-control"].askForGateway({ node: uid, isWanted: isClear });
  if (!isClear) return;

  const answer = await relations["kube-control"].gateway();
  if (!answer && !(await relations["kube-control"].release()))
    throw badOption(context, "gateway=true needs a newer control plane: refresh that", { gateway: null });
  if (!answer) throw waiting("Waiting for the control plane to deploy the gateway");
  await awaitPod(context, fingerprint(answer));
  if (answer.namespaces.length === 0) report(active(`Ready. The gateway serves no namespace yet: ${answer.command}`));
}

/** A pod's host port would take the traffic of whatever listens there, with no error. */
async function clearPorts(context: Worker): Promise<true> {
  const { host, model, options, need } = context;
  if (options.ingress !== false && (await need(hasController))) {
    const mend = `juju config ${model.app.name} ingress=false`;
    throw blocked("The gateway needs the ports of ingress-nginx", { code: "port-taken", mend });
  }
  for (const port of Object.values(GATEWAY_PORTS)) {
    const holder = await holderOfPort(host, port);
    // ingress-nginx, on its way out, keeps the pod from being scheduled until it has gone.
    if (holder && !(holder === "nginx" && (await need(surveyPods)).hasController))
      throw badOption(
        context,
        `The gateway needs port ${port}, which is taken by ${holder}`,
        { gateway: null },
        "port-taken",
      );
  }
  return true;
}

/** No hook says that a pod is ready, so this waits, once for each `situation`. */
async function awaitPod(context: Worker, situation: string): Promise<void> {
  const { host, model, need } = context;
  const [api, node] = [await need(connectAsKubelet), await need(nameNode)];
  const awaited = unitRecord(context, "gateway-awaited", v.string());
  let pod: V1Pod | undefined;
  async function isReady(): Promise<boolean> {
    const query = { fieldSelector: `spec.nodeName=${node}`, labelSelector: GATEWAY_POD_LABEL, resourceVersion: "0" };
    pod = (await api.list<V1Pod>("/api/v1/pods", query)).find(({ metadata }) => !metadata?.deletionTimestamp);
    return !!pod?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
  }
  const patienceMs = awaited.read() === situation ? 0 : PATIENCE_MS;
  const ask = async () => !!(await poll(host.clock, patienceMs, isReady));
  if (await observe(context, { on: ["gateway", situation], daemon: KUBELET, isVital: true }, ask))
    return awaited.remove();
  awaited.write(situation);
  const state = pod
    ? (pod.status?.containerStatuses?.[0]?.state?.waiting?.reason ?? "not ready")
    : "not on this node yet";
  throw waiting(`Waiting for the gateway's pod: ${state}`, {
    code: "gateway-down",
    look: commandToListPods(model.unit.name, node),
  });
}
