import { type ComponentSettings, component, configFile } from "../../kubernetes/component.ts";
import type { Flags } from "../../kubernetes/extra-settings.ts";
import { kubeconfigFile } from "../../kubernetes/kubeconfig.ts";
import { CDK, PORTS, TLS } from "../../kubernetes/paths.ts";
import { formatCidrs } from "../../net/cidr.ts";
import { httpsUrl, onLoopback } from "../../net/url.ts";
import { hasCloudProvider } from "./cluster/cloud.ts";
import { serviceNetworks } from "./cluster/networks.ts";
import { keepClusterSecret } from "./cluster/secret.ts";
import { obtainOwnAccess } from "./credentials/own.ts";
import type { ControlPlane } from "./declarations.ts";
import { choosePodNetwork } from "./node/daemons.ts";
import { CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG, SIGNING_KEY } from "./paths.ts";
import { turns } from "./rollout/turns.ts";

/** How both daemons serve their metrics, and check who asks. They follow the pair as it is renewed. */
const servingFlags = (kubeconfig: string): Flags => ({
  "authentication-kubeconfig": kubeconfig,
  "authorization-kubeconfig": kubeconfig,
  "tls-cert-file": TLS.server.cert,
  "tls-private-key-file": TLS.server.key,
});

export const runControllerManager = component({ name: "kube-controller-manager", turns, settings: managerSettings });
export const runScheduler = component({ name: "kube-scheduler", turns, settings: schedulerSettings });

async function managerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { options, need, want } = context;
  const access = (await need(obtainOwnAccess)).controllerManager;
  // A CNI may need the controllers before it can announce its network.
  const network = await want(choosePodNetwork);
  return {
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
    probe: { url: `${httpsUrl(onLoopback(PORTS["kube-controller-manager"]))}/healthz`, ca: TLS.ca },
  };
}

async function schedulerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { options, need } = context;
  const access = (await need(obtainOwnAccess)).scheduler;
  const config = configFile(`${CDK}/kube-scheduler-config.yaml`, {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: SCHEDULER_KUBECONFIG },
    enableProfiling: false,
    enableContentionProfiling: false,
  });
  return {
    flags: { ...servingFlags(SCHEDULER_KUBECONFIG), config: config.path },
    extraArgs: options["scheduler-extra-args"],
    files: [config, kubeconfigFile(SCHEDULER_KUBECONFIG, "kube-scheduler", access)],
    probe: { url: `${httpsUrl(onLoopback(PORTS["kube-scheduler"]))}/healthz`, ca: TLS.ca },
  };
}
