import { defineCharm, refusePythonState } from "../../juju/index.ts";
import { answerConsumers, greetConsumers, obtainCertificates, offerToHacluster, runProxy } from "./balancing.ts";
import { options, provides, requires } from "./declarations.ts";
import { installNginx, retireNginx } from "./nginx/service.ts";

export const loadBalancer = defineCharm({
  name: "kubeapi-load-balancer",
  summary: "A load balancer for Kubernetes API servers",
  description:
    "Runs nginx in front of a related control plane, so that clients need one address and outlast a dead unit.",
  assumes: ["juju >= 3.6"],
  options,
  provides,
  requires,
  guards: [refusePythonState],
  steps: [greetConsumers, installNginx, obtainCertificates, runProxy, offerToHacluster, answerConsumers],
  teardown: [retireNginx],
});
