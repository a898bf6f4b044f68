import { aloneWith, defineCharm, doctorActionsOf, refuseRetiredRelations } from "../../juju/index.ts";
import { finishMigration } from "./adopt/sites.ts";
import { requireBackend } from "./backends.ts";
import { obtainCertificates } from "./certificates.ts";
import { answerConsumers, greetConsumers } from "./consumers.ts";
import { type Balancer, options, peers, provides, requires, resources, turns } from "./declarations.ts";
import { offerMonitoring, retireExporter, runExporter } from "./monitoring/exporter.ts";
import { installNginx, retireNginx } from "./nginx/daemon.ts";
import { confirmTrust, explainTls, offerToHacluster, runProxy } from "./proxy.ts";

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
  actions: { ...doctorActionsOf<Balancer>(() => import("./doctor.ts")), "finish-migration": finishMigration(runProxy) },
  guards: [aloneWith("nginx")],
  steps: [
    greetConsumers,
    installNginx,
    obtainCertificates,
    runProxy,
    turns.passTurn,
    offerToHacluster,
    answerConsumers,
    explainTls,
    runExporter,
    offerMonitoring,
    confirmTrust,
    refuseRetiredRelations({ apiserver: "lb-consumers" }),
    requireBackend,
  ],
  teardown: [retireExporter, retireNginx],
});
