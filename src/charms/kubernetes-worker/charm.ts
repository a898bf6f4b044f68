import { aloneWith, defineCharm, doctorActionsOf, endpoint } from "../../juju/index.ts";
import { nodeResources } from "../../kubernetes/node/options.ts";
import { installCniPlugins } from "../../kubernetes/node/pod-network.ts";
import { retireNode, vacateNode } from "../../kubernetes/node/removal.ts";
import { NODE_SNAPS, snapResources } from "../../kubernetes/node/snaps.ts";
import { obtainCertificates, obtainMonitoringToken, requestCredentials, shareKubeconfig } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { options, provides, requires } from "./declarations.ts";
import { askLeader, requireRightsOfPlugin, taintNode } from "./errands.ts";
import { FAILOVER, retireFailover } from "./failover/service.ts";
import { runGateway } from "./gateway.ts";
import { ingressSteps } from "./ingress.ts";
import { offerMonitoring } from "./monitoring.ts";
import { confirmCredentials, confirmTrust, nodeActions, nodeSteps } from "./node.ts";
import { describeHabits, holdRefreshes, installSnaps, upgrade } from "./rollout.ts";

export const worker = defineCharm({
  name: "kubernetes-worker",
  summary: "A node that runs a Kubernetes cluster's workloads",
  description: "Runs the kubelet and kube-proxy, and joins the cluster of a related kubernetes-control-plane.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  requires,
  peers: { coordinator: endpoint({ interface: "coordinator" }) },
  resources: { ...nodeResources, ...snapResources(NODE_SNAPS) },
  programs: [FAILOVER],
  actions: { ...nodeActions, ...doctorActionsOf<Worker>(() => import("./doctor.ts")), upgrade },
  guards: [aloneWith("kubelet")],
  steps: [
    installSnaps,
    holdRefreshes,
    describeHabits,
    installCniPlugins,
    requestCredentials,
    obtainCertificates,
    shareKubeconfig,
    ...nodeSteps,
    requireRightsOfPlugin,
    taintNode,
    askLeader,
    confirmCredentials,
    confirmTrust,
    obtainMonitoringToken,
    offerMonitoring,
    ...ingressSteps,
    runGateway,
  ],
  onLeaving: [vacateNode],
  teardown: [vacateNode, retireNode, retireFailover],
});
