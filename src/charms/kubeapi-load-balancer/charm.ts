import { defineCharm } from "../../juju/index.ts";
import { offerToHacluster, runProxy } from "./balancing.ts";
import { obtainCertificates } from "./certificates.ts";
import { answerConsumers, greetConsumers } from "./consumers.ts";
import { options, passTurn, peers, provides, requires, resources } from "./declarations.ts";
import { doctorActions } from "./doctor.ts";
import { finishMigration } from "./finish-migration.ts";
import { retireExporter, runExporter } from "./monitoring/exporter.ts";
import { offerMonitoring } from "./monitoring/offer.ts";
import { installNginx, retireNginx } from "./nginx/service.ts";
import { refuseRetiredRelation } from "./retired.ts";
import { confirmTrust } from "./trust.ts";

export const loadBalancer = defineCharm({
  name: "kubeapi-load-balancer",
  summary: "A load balancer for Kubernetes API servers",
  description:
    "Runs nginx in front of a related control plane, so that clients need one address and outlast a dead unit.",
  assumes: ["juju >= 3.6.11"],
  options,
  provides,
  requires,
  peers,
  resources,
  actions: { ...doctorActions, "finish-migration": finishMigration },
  steps: [
    greetConsumers,
    installNginx,
    obtainCertificates,
    runProxy,
    passTurn,
    offerToHacluster,
    answerConsumers,
    runExporter,
    offerMonitoring,
    confirmTrust,
    refuseRetiredRelation,
  ],
  teardown: [retireExporter, retireNginx],
});
