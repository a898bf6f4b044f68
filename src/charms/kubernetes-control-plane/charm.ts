import { defineCharm, refusePythonState } from "../../juju/index.ts";
import { installCniPlugins } from "../../kubernetes/node/cni-plugins.ts";
import { retireNode } from "../../kubernetes/node/daemons.ts";
import { nodeResources } from "../../kubernetes/node/options.ts";
import { snapResources, upgradeAction } from "../../kubernetes/snaps.ts";
import { addonSteps } from "./addons/steps.ts";
import { runApiServer } from "./api-server.ts";
import { obtainCertificates } from "./certificates.ts";
import { integrateWithCloud } from "./cloud.ts";
import { keepClusterSecret } from "./cluster-secret.ts";
import { runControllerManager, runScheduler } from "./controllers.ts";
import { closeAgenda } from "./credentials/closing.ts";
import { serveCredentials } from "./credentials/issuing.ts";
import { settleLeadership } from "./credentials/leadership.ts";
import { confirmOwnTokens, retireReplacedTokens } from "./credentials/retiring.ts";
import { revokeDeparted } from "./credentials/revocation.ts";
import { rotateTokens } from "./credentials/rotation.ts";
import { peers, provides, requires } from "./declarations.ts";
import { offerToHacluster, requestBalancers } from "./endpoints.ts";
import { publishClusterFacts } from "./facts.ts";
import { installSnaps, retireControlPlane, SNAPS } from "./install.ts";
import { getKubeconfig, writeAdminKubeconfig, writeKubeconfigs } from "./kubeconfigs.ts";
import { offerMonitoring } from "./monitoring/offer.ts";
import { labelNode, runKubelet, runProxy } from "./node.ts";
import { options } from "./options.ts";
import { grantRights } from "./rbac.ts";
import { runWebhook, WEBHOOK } from "./webhook/service.ts";

export const controlPlane = defineCharm({
  name: "kubernetes-control-plane",
  summary: "The control plane of a Kubernetes cluster",
  description:
    "Runs kube-apiserver, kube-controller-manager and kube-scheduler on a node of their own, and gives workers their credentials.",
  assumes: ["juju >= 3.6"],
  options,
  provides,
  requires,
  peers,
  resources: { ...nodeResources, ...snapResources([...SNAPS, { name: "cdk-addons" }]) },
  programs: [WEBHOOK],
  actions: { "get-kubeconfig": getKubeconfig, "rotate-tokens": rotateTokens, upgrade: upgradeAction(SNAPS) },
  guards: [refusePythonState],
  steps: [
    settleLeadership,
    requestBalancers,
    installSnaps,
    installCniPlugins,
    obtainCertificates,
    keepClusterSecret,
    runWebhook,
    runApiServer,
    offerToHacluster,
    grantRights,
    revokeDeparted,
    writeKubeconfigs,
    ...addonSteps,
    publishClusterFacts,
    serveCredentials,
    runControllerManager,
    runScheduler,
    runKubelet,
    runProxy,
    labelNode,
    writeAdminKubeconfig,
    offerMonitoring,
    integrateWithCloud,
    confirmOwnTokens,
    retireReplacedTokens,
    closeAgenda,
  ],
  teardown: [retireNode, retireControlPlane],
});
