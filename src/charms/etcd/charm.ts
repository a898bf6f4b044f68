/**
 * Folders import only from those before them: daemon, snapshots, adopt, trust, network, cluster, upgrade, storage,
 * member, backups. All may use paths.ts, options.ts, peers.ts and declarations.ts.
 */

import { aloneWith, defineCharm } from "../../juju/index.ts";
import { actions } from "./actions.ts";
import { refuseUnadoptable, stopKicker } from "./adopt/guard.ts";
import { answerRollCall, keepWayBack } from "./adopt/settings.ts";
import {
  BACKUP_PROGRAM,
  cancelBackups,
  haveBackups,
  haveUploads,
  publishBackups,
  scheduleBackups,
} from "./backups/schedule.ts";
import { agreeOnCluster, announceRestoration } from "./cluster/charter.ts";
import { keepLastCopy, leaveCluster, removeDeparted, stayReachable } from "./cluster/leaving.ts";
import { dropRedirects, followMoves } from "./cluster/moves.ts";
import { memberTurns } from "./cluster/quorum.ts";
import { identify } from "./daemon/identity.ts";
import { equipRoot, scheduleRefreshes } from "./daemon/snap.ts";
import { peers, provides, requires, resources, storage } from "./declarations.ts";
import { confirmTrust, reportHealth, serveClients, snapshotForClients } from "./member/clients.ts";
import { haveNoAlarm } from "./member/health.ts";
import { runMember } from "./member/service.ts";
import { offerChecks, offerDashboard, offerMetrics, withdrawChecks } from "./monitoring.ts";
import { accompanyOtherEtcd, finishNetworkMove } from "./network/move.ts";
import { options } from "./options.ts";
import { DETACHING, mountVolume, releaseVolume } from "./storage/volume.ts";
import { obtainCertificates, releaseRelatedCa } from "./trust/certificates.ts";
import { keepAuthority } from "./trust/rotation.ts";
import { installEtcd, recordSeries } from "./upgrade/install.ts";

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
  programs: [BACKUP_PROGRAM],
  holds: [stayReachable, keepLastCopy],
  guards: [aloneWith("etcd"), refuseUnadoptable, stopKicker],
  on: { [DETACHING]: releaseVolume },
  steps: [
    installEtcd,
    scheduleRefreshes,
    equipRoot,
    mountVolume,
    identify,
    agreeOnCluster,
    followMoves,
    obtainCertificates,
    releaseRelatedCa,
    announceRestoration,
    removeDeparted,
    runMember,
    recordSeries,
    serveClients,
    haveNoAlarm,
    confirmTrust,
    finishNetworkMove,
    keepAuthority,
    accompanyOtherEtcd,
    snapshotForClients,
    scheduleBackups,
    haveBackups,
    haveUploads,
    publishBackups,
    keepWayBack,
    answerRollCall,
    offerMetrics,
    offerDashboard,
    offerChecks,
    reportHealth,
    memberTurns.passTurn,
  ],
  teardown: [leaveCluster, dropRedirects, cancelBackups, withdrawChecks],
});
