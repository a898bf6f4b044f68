import { defineCharm, refusePythonState } from "../../juju/index.ts";
import { serveClients } from "./clients.ts";
import { options, peers, provides, requires } from "./declarations.ts";
import { agreeOnCluster } from "./founding.ts";
import { identify, obtainCertificates } from "./identity.ts";
import { installEtcd } from "./install.ts";
import { leaveCluster } from "./leaving.ts";
import { runMember } from "./member.ts";
import { removeDeparted } from "./pruning.ts";

export const etcd = defineCharm({
  name: "etcd",
  summary: "The key-value store that holds a Kubernetes cluster's state",
  description: "Runs one etcd member per unit, with mutual TLS, and keeps the member list equal to the units.",
  assumes: ["juju >= 3.6"],
  options,
  provides,
  requires,
  peers,
  guards: [refusePythonState],
  steps: [installEtcd, identify, obtainCertificates, agreeOnCluster, removeDeparted, runMember, serveClients],
  teardown: [leaveCluster],
});
