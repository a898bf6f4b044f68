import { aloneWith, defineCharm, doctorActionsOf, grantTurns } from "../../juju/index.ts";
import { nodeResources } from "../../kubernetes/node/options.ts";
import { installCniPlugins } from "../../kubernetes/node/pod-network.ts";
import { retireNode, vacateNode } from "../../kubernetes/node/removal.ts";
import { snapResources } from "../../kubernetes/node/snaps.ts";
import { ADDONS_SNAP, deployAddons, installAddonsSnap } from "./addons/deployment.ts";
import { announceCoreDns } from "./addons/dns.ts";
import { runGateways } from "./addons/gateway.ts";
import { chooseDefaultStorage } from "./addons/storage.ts";
import { watchSystemPods } from "./addons/system-pods.ts";
import { answerRollCall, finishControlPlaneMigration, noticeKeystone } from "./adopt/cluster.ts";
import { grantRights, keepServiceRanges } from "./api-server/bootstrap.ts";
import { endpointSteps, requestBalancers } from "./api-server/endpoints.ts";
import { runApiServer, updateApiServer } from "./api-server/server.ts";
import { runWebhook } from "./api-server/webhook.ts";
import { obtainCertificates } from "./cluster/addresses.ts";
import { namePodNetworks, requireEtcdWrites } from "./cluster/etcd.ts";
import { keepClusterSecret, readClusterSecret } from "./cluster/secret.ts";
import { runControllerManager, runScheduler } from "./controllers.ts";
import { remindOfAdmins } from "./credentials/admins.ts";
import { grantCalico } from "./credentials/calico.ts";
import { distributeTokens, settleLeadership } from "./credentials/distribution.ts";
import { keepLedger } from "./credentials/ledger.ts";
import { writeAdminKubeconfig, writeKubeconfigs } from "./credentials/own.ts";
import { confirmOwnTokens, retireOwnTokens, rotateTokens } from "./credentials/rotation.ts";
import { advanceSealing } from "./credentials/sealing.ts";
import { advanceSigningKey, rotateSigningKey } from "./credentials/signing.ts";
import { userActions } from "./credentials/users.ts";
import { type ControlPlane, peers, provides, refuseNvidiaPlugin, refuseRetired, requires } from "./declarations.ts";
import { retireEncryption } from "./encryption/config.ts";
import { foundKeyring } from "./encryption/keyring-secret.ts";
import { advanceKeyring, rotateEncryptionKey } from "./encryption/keyring-stages.ts";
import { foundStoreKeys } from "./encryption/store-keys.ts";
import { announceVaultKey, KEY_LOADER } from "./encryption/vault-stages.ts";
import { offerMonitoring } from "./monitoring/offer.ts";
import { nodeActions, nodeSteps, publishClusterFacts, runProxy } from "./node.ts";
import { objectActions } from "./objects.ts";
import { options } from "./options.ts";
import { adoptRestoredKeys } from "./recovery/adoption.ts";
import { getRecoveryKey, keepKeysSealed, remindOfRecoveryKey, sealKeys } from "./recovery/seal.ts";
import { installSnaps, publishRelease, SNAPS, staggerRefreshes } from "./rollout/snaps.ts";
import { keepKeysForEtcd, retireControlPlane } from "./teardown.ts";
import { confirmToEtcd, confirmTrust } from "./trust.ts";
import { preUpgradeCheck } from "./upgrade/checks.ts";
import { fleetActions } from "./upgrade/fleet.ts";
import { advanceCampaign, requestSnapshotForUpgrade } from "./upgrade/progress.ts";
import { unitActions } from "./upgrade/unit.ts";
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
    ...doctorActionsOf<ControlPlane>(() => import("./doctor/checks.ts")),
    ...nodeActions,
    ...objectActions,
    ...fleetActions,
    ...unitActions,
    ...userActions,
    "finish-migration": finishControlPlaneMigration(readClusterSecret),
    "get-recovery-key": getRecoveryKey,
    "pre-upgrade-check": preUpgradeCheck,
    "rotate-encryption-key": rotateEncryptionKey,
    "rotate-signing-key": rotateSigningKey,
    "rotate-tokens": rotateTokens,
  },
  guards: [aloneWith("kubelet")],
  steps: [
    settleLeadership,
    keepLedger,
    adoptRestoredKeys,
    answerRollCall,
    requestBalancers,
    installSnaps,
    publishRelease,
    requestSnapshotForUpgrade,
    staggerRefreshes,
    installCniPlugins,
    obtainCertificates,
    foundKeyring,
    foundStoreKeys,
    keepClusterSecret,
    requireEtcdWrites,
    keepKeysSealed,
    runWebhook,
    runApiServer,
    announceVaultKey(updateApiServer),
    keepServiceRanges,
    ...endpointSteps,
    grantRights,
    grantCalico,
    advanceSealing,
    distributeTokens,
    remindOfAdmins,
    advanceKeyring(updateApiServer, sealKeys),
    writeKubeconfigs,
    installAddonsSnap,
    deployAddons,
    announceCoreDns,
    chooseDefaultStorage,
    runGateways,
    publishClusterFacts,
    runControllerManager,
    runScheduler,
    advanceSigningKey(runControllerManager),
    ...nodeSteps,
    watchSystemPods,
    writeAdminKubeconfig,
    offerMonitoring,
    confirmOwnTokens([runControllerManager, runScheduler, runProxy]),
    confirmToEtcd,
    namePodNetworks,
    confirmTrust,
    retireOwnTokens,
    advanceCampaign,
    grantTurns("kube-control"),
    refuseNvidiaPlugin,
    refuseRetired,
    noticeKeystone(runApiServer),
    remindOfRecoveryKey,
  ],
  holds: [keepKeysForEtcd],
  onLeaving: [vacateNode],
  teardown: [vacateNode, retireNode, retireControlPlane, retireEncryption],
});
