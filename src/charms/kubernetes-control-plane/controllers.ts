import { answersOk, type Component, configFile, runComponent } from "../../kubernetes/component.ts";
import type { Flags } from "../../kubernetes/extra-args.ts";
import { kubeconfigFile } from "../../kubernetes/kubeconfig.ts";
import { CDK, TLS } from "../../kubernetes/paths.ts";
import { PORTS } from "../../kubernetes/ports.ts";
import { formatCidrs } from "../../net/cidr.ts";
import { httpsUrl, onLoopback } from "../../net/url.ts";
import { keepClusterSecret } from "./cluster-secret.ts";
import { obtainOwnAccess } from "./credentials/own.ts";
import type { ControlPlane } from "./declarations.ts";
import { hasCloudProvider } from "./identity.ts";
import { choosePodNetwork } from "./node.ts";
import { CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG, SIGNING_KEY } from "./paths.ts";
import { inTurn, takeTurn } from "./rolling.ts";
import { serviceNetworks } from "./service-networks.ts";

/** How both daemons serve their metrics, and check who asks. They follow the pair as it is renewed. */
const servingFlags = (kubeconfig: string): Flags => ({
  "authentication-kubeconfig": kubeconfig,
  "authorization-kubeconfig": kubeconfig,
  "tls-cert-file": TLS.server.cert,
  "tls-private-key-file": TLS.server.key,
});

export async function runControllerManager(context: ControlPlane): Promise<void> {
  const { host, options, need, want } = context;
  const access = (await need(obtainOwnAccess)).controllerManager;
  // A CNI may need the controllers before it can announce its network.
  const network = await want(choosePodNetwork);
  await runInTurn(context, {
    name: "kube-controller-manager",
    flags: {
      ...servingFlags(CONTROLLER_MANAGER_KUBECONFIG),
      kubeconfig: CONTROLLER_MANAGER_KUBECONFIG,
      "cloud-provider": (await need(hasCloudProvider)) ? "external" : undefined,
      "cluster-name": (await need(keepClusterSecret)).name,
      "cluster-cidr": formatCidrs(network?.cidrs ?? []) || undefined,
      "service-cluster-ip-range": formatCidrs((await need(serviceNetworks)).current),
      "root-ca-file": TLS.ca,
      "service-account-private-key-file": SIGNING_KEY,
      "use-service-account-credentials": true,
      "min-resync-period": "3m",
      profiling: false,
    },
    extraArgs: options["controller-manager-extra-args"],
    files: [kubeconfigFile(CONTROLLER_MANAGER_KUBECONFIG, "kube-controller-manager", access)],
    reads: [SIGNING_KEY],
    isReady: answersOk(host, `${httpsUrl(onLoopback(PORTS["kube-controller-manager"]))}/healthz`, access.ca),
  });
}

export async function runScheduler(context: ControlPlane): Promise<void> {
  const { host, options, need } = context;
  const access = (await need(obtainOwnAccess)).scheduler;
  const config = configFile(`${CDK}/kube-scheduler-config.yaml`, {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: SCHEDULER_KUBECONFIG },
    enableProfiling: false,
    enableContentionProfiling: false,
  });
  await runInTurn(context, {
    name: "kube-scheduler",
    flags: { ...servingFlags(SCHEDULER_KUBECONFIG), config: config.path },
    extraArgs: options["scheduler-extra-args"],
    files: [config, kubeconfigFile(SCHEDULER_KUBECONFIG, "kube-scheduler", access)],
    reads: [],
    isReady: answersOk(host, `${httpsUrl(onLoopback(PORTS["kube-scheduler"]))}/healthz`, access.ca),
  });
}

function runInTurn(context: ControlPlane, component: Component): Promise<void> {
  const wait = () => context.need(takeTurn);
  return inTurn(context, wait, (beforeRestart) => runComponent(context, { ...component, beforeRestart }));
}
