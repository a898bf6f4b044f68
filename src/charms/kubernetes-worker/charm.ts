import { defineCharm, endpoint } from "../../juju/index.ts";
import { installCniPlugins } from "../../kubernetes/node/cni-plugins.ts";
import { nodeResources } from "../../kubernetes/node/options.ts";
import { retireNode } from "../../kubernetes/node/teardown.ts";
import { vacateNode } from "../../kubernetes/node/vacating.ts";
import { NODE_SNAPS, snapResources } from "../../kubernetes/snaps.ts";
import { actions } from "./actions.ts";
import { integrateWithCloud } from "./cloud.ts";
import { obtainCertificates, obtainMonitoringToken, requestCredentials, shareKubeconfig } from "./credentials.ts";
import { options, provides, requires } from "./declarations.ts";
import { FAILOVER, retireFailover } from "./failover/service.ts";
import { ingressSteps } from "./ingress/steps.ts";
import { offerMonitoring } from "./monitoring/offer.ts";
import { confirmCredentials, installSnaps, labelNode, runKubelet, runProxy } from "./node.ts";
import { taintNode } from "./taints.ts";
import { confirmTrust } from "./trust.ts";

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
  actions,
  steps: [
    installSnaps,
    installCniPlugins,
    obtainCertificates,
    requestCredentials,
    shareKubeconfig,
    runKubelet,
    runProxy,
    labelNode,
    taintNode,
    confirmCredentials,
    confirmTrust,
    obtainMonitoringToken,
    offerMonitoring,
    ...ingressSteps,
    integrateWithCloud,
  ],
  onLeaving: [vacateNode],
  teardown: [vacateNode, retireNode, retireFailover],
});
