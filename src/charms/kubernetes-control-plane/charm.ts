import { defineCharm, grantTurns } from "../../juju/index.ts";
import { cisBenchmark } from "../../kubernetes/cis/action.ts";
import { nodeResources } from "../../kubernetes/node/options.ts";
import { installCniPlugins } from "../../kubernetes/node/pod-network.ts";
import { retireNode, vacateNode } from "../../kubernetes/node/removal.ts";
import { snapResources } from "../../kubernetes/snaps.ts";
import { applyManifest } from "./addons/manifest.ts";
import { ADDONS_SNAP } from "./addons/snap.ts";
import { addonSteps } from "./addons/steps.ts";
import { watchSystemPods } from "./addons/system-pods.ts";
import { noticeKeystone } from "./adopt/keystone.ts";
import { answerRollCall, finishControlPlaneMigration } from "./adopt/migration.ts";
import { followApiServer, offerToHacluster, requestBalancers, wakeBalancers } from "./api-server/endpoints.ts";
import { createNamespace, deleteNamespace, listNamespaces } from "./api-server/namespaces.ts";
import { grantRights } from "./api-server/rbac.ts";
import { runApiServer, updateApiServer } from "./api-server/server.ts";
import { keepServiceRanges } from "./api-server/service-ranges.ts";
import { runWebhook } from "./api-server/webhook.ts";
import { obtainCertificates } from "./cluster/certificates.ts";
import { integrateWithCloud } from "./cluster/cloud.ts";
import { keepClusterSecret } from "./cluster/secret.ts";
import { runControllerManager, runScheduler } from "./controllers.ts";
import { distributeTokens, settleLeadership } from "./credentials/distribution.ts";
import { getKubeconfig, writeAdminKubeconfig, writeKubeconfigs } from "./credentials/own.ts";
import { confirmOwnTokens, retireOwnTokens, rotateTokens } from "./credentials/rotation.ts";
import { createUser, deleteUser, listUsers } from "./credentials/users.ts";
import { peers, provides, requires } from "./declarations.ts";
import { doctorActions } from "./doctor.ts";
import { retireEncryption } from "./encryption/config.ts";
import { foundKeyring } from "./encryption/keyring-secret.ts";
import { advanceKeyring, rotateEncryptionKey } from "./encryption/keyring-stages.ts";
import { announceVaultKey, KEY_LOADER } from "./encryption/vault-stages.ts";
import { offerMonitoring } from "./monitoring/offer.ts";
import { drain, nodeSteps, runProxy, uncordon } from "./node/daemons.ts";
import { publishClusterFacts } from "./node/facts.ts";
import { options } from "./options/index.ts";
import { refuseRetired } from "./retired.ts";
import { installSnaps, SNAPS, staggerRefreshes } from "./rollout/snaps.ts";
import { retireControlPlane } from "./teardown.ts";
import { confirmToEtcd, confirmTrust } from "./trust.ts";
import { restart, upgrade } from "./upgrade/actions.ts";
import { preUpgradeCheck } from "./upgrade/pre-upgrade-check.ts";
import { WEBHOOK } from "./webhook/access.ts";

export const controlPlane = defineCharm({
  name: "kubernetes-control-plane",
  summary: "The control plane of a Kubernetes cluster",
  description:
    "Runs kube-apiserver, kube-controller-manager and kube-scheduler on a node of their own, and gives workers their credentials.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  requires,
  peers,
  resources: { ...nodeResources, ...snapResources([...SNAPS.snaps, { name: ADDONS_SNAP }]) },
  programs: [WEBHOOK, KEY_LOADER],
  actions: {
    "apply-manifest": applyManifest,
    "cis-benchmark": cisBenchmark("master"),
    ...doctorActions,
    drain,
    "rotate-encryption-key": rotateEncryptionKey,
    "finish-migration": finishControlPlaneMigration,
    "get-kubeconfig": getKubeconfig,
    "namespace-create": createNamespace,
    "namespace-delete": deleteNamespace,
    "namespace-list": listNamespaces,
    "pre-upgrade-check": preUpgradeCheck,
    restart,
    "rotate-tokens": rotateTokens,
    uncordon,
    upgrade,
    "user-create": createUser,
    "user-delete": deleteUser,
    "user-list": listUsers,
  },
  steps: [
    settleLeadership,
    answerRollCall,
    requestBalancers,
    installSnaps,
    staggerRefreshes,
    installCniPlugins,
    obtainCertificates,
    foundKeyring,
    keepClusterSecret,
    runWebhook,
    runApiServer,
    announceVaultKey(updateApiServer),
    advanceKeyring(updateApiServer),
    keepServiceRanges,
    wakeBalancers,
    offerToHacluster,
    followApiServer,
    grantRights,
    distributeTokens,
    writeKubeconfigs,
    ...addonSteps,
    publishClusterFacts,
    runControllerManager,
    runScheduler,
    ...nodeSteps,
    watchSystemPods,
    writeAdminKubeconfig,
    offerMonitoring,
    integrateWithCloud,
    confirmOwnTokens([runControllerManager, runScheduler, runProxy]),
    confirmToEtcd,
    confirmTrust,
    retireOwnTokens,
    grantTurns("kube-control"),
    refuseRetired,
    noticeKeystone,
  ],
  onLeaving: [vacateNode],
  teardown: [vacateNode, retireNode, retireControlPlane, retireEncryption],
});
