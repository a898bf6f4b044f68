import { defineCharm } from "../../juju/index.ts";
import { actions } from "./actions/index.ts";
import { cancelBackups, scheduleBackups } from "./backups/schedule.ts";
import { serveClients } from "./clients.ts";
import { peers, provides, requires, resources, storage } from "./declarations.ts";
import { releaseVolume } from "./detaching.ts";
import { agreeOnCluster } from "./founding.ts";
import { identify, obtainCertificates } from "./identity.ts";
import { installEtcd, recordSeries } from "./install.ts";
import { leaveCluster } from "./leaving.ts";
import { runMember } from "./member.ts";
import { offerDashboard, offerMetrics } from "./monitoring/metrics.ts";
import { offerChecks, withdrawChecks } from "./monitoring/nagios.ts";
import { options } from "./options.ts";
import { removeDeparted } from "./pruning.ts";
import { refuseUnadoptable } from "./python/guard.ts";
import { answerRollCall, keepWayBack } from "./python/way-back.ts";
import { scheduleRefreshes } from "./refresh-timer.ts";
import { equipRoot } from "./root-shell.ts";
import { confirmTrust } from "./trust.ts";
import { passTurn } from "./turns.ts";
import { DETACHING, mountVolume } from "./volume.ts";

export const etcd = defineCharm({
  name: "etcd",
  summary: "The key-value store that holds a Kubernetes cluster's state",
  description: "Runs one etcd member per unit, with mutual TLS, and keeps the member list equal to the units.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  requires,
  peers,
  resources,
  storage,
  actions,
  guards: [refuseUnadoptable],
  on: { [DETACHING]: releaseVolume },
  steps: [
    installEtcd,
    scheduleRefreshes,
    equipRoot,
    mountVolume,
    identify,
    obtainCertificates,
    agreeOnCluster,
    removeDeparted,
    runMember,
    recordSeries,
    serveClients,
    confirmTrust,
    scheduleBackups,
    keepWayBack,
    answerRollCall,
    offerMetrics,
    offerDashboard,
    offerChecks,
    passTurn,
  ],
  teardown: [leaveCluster, cancelBackups, withdrawChecks],
});
