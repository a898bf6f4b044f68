import { blocked } from "../../juju/index.ts";
import { type ComponentSettings, component, configFile, reachedAt } from "../../kubernetes/component.ts";
import { kubeconfigFile } from "../../kubernetes/kubeconfig.ts";
import { CDK, PORTS, TLS } from "../../kubernetes/paths.ts";
import { CLIENT_FLAGS, type ConfigFlags, withFlags } from "../../kubernetes/settings/config-flags.ts";
import { type Arguments, type Flags, mergeConfig, valueIn } from "../../kubernetes/settings/extra.ts";
import { checkConfig, each, fixed, type Limits, stays, trustsCluster } from "../../kubernetes/settings/limits.ts";
import { PRIVATE, PUBLIC } from "../../machine/files.ts";
import type { Probe } from "../../machine/probe.ts";
import { LOOPBACK } from "../../net/address.ts";
import { formatCidrs } from "../../net/cidr.ts";
import { httpsUrl, type Server } from "../../net/url.ts";
import { certifies } from "../../pki/certificate.ts";
import { CIPHER_SUITES } from "../../pki/ciphers.ts";
import { hasCloudProvider, obtainCertificates } from "./cluster/addresses.ts";
import { clientAuthority } from "./cluster/client-authority.ts";
import { serviceNetworks } from "./cluster/networks.ts";
import { keepClusterSecret } from "./cluster/secret.ts";
import { obtainOwnAccess } from "./credentials/own.ts";
import { awaitRestoredTokens } from "./credentials/restoration.ts";
import type { ControlPlane } from "./declarations.ts";
import { choosePodNetwork } from "./node.ts";
import { CLIENT_SIGNER, CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG, SIGNING_KEY } from "./paths.ts";
import { turns } from "./rollout/turns.ts";

export const CONTROLLERS = ["kube-scheduler", "kube-controller-manager"] as const;
type Controller = (typeof CONTROLLERS)[number];

const controller = (name: Controller, settings: (context: ControlPlane) => Promise<ComponentSettings>) =>
  component({
    name,
    option: `${name.replace("kube-", "")}-extra-args`,
    turns,
    dataEpoch: awaitRestoredTokens,
    settings,
  });

export const runControllerManager = controller("kube-controller-manager", managerSettings);
export const runScheduler = controller("kube-scheduler", schedulerSettings);

/** How both daemons serve their metrics, and check who asks. They follow the pair as it is renewed. */
const servingFlags = (kubeconfig: string): Flags => ({
  "authentication-kubeconfig": kubeconfig,
  "authorization-kubeconfig": kubeconfig,
  "tls-cert-file": TLS.server.cert,
  "tls-private-key-file": TLS.server.key,
  "tls-cipher-suites": CIPHER_SUITES,
  "bind-address": LOOPBACK,
  profiling: false,
});

/** Where a daemon with these flags answers on this machine. With a port of 0 it serves nothing. */
export const servingAt = (name: Controller, flag: (name: string) => string | undefined): Server | undefined =>
  reachedAt(flag("bind-address"), flag("secure-port") ?? PORTS[name]);

const OWN_ACCESS = fixed("the charm keeps its way to the API and its token up to date");

const SERVING_LIMITS: Limits = {
  ...each("authentication-kubeconfig authorization-kubeconfig master", OWN_ACCESS),
  ...each("tls-cert-file tls-private-key-file", fixed("its probe and monitoring trust only the cluster's CA")),
};

const SIGNER_FLAGS = ["cert", "key"].map((part) => `cluster-signing-kube-apiserver-client-${part}-file`);

async function probeFor({ need }: ControlPlane, name: Controller, extraArgs: Arguments): Promise<Probe | undefined> {
  const server = servingAt(name, (flag) => valueIn(extraArgs, flag));
  if (server && !certifies(await need(obtainCertificates), server.address)) {
    const cause = `${name} cannot have bind-address=${server.address}, which this unit's certificate does not name`;
    throw blocked(`${cause}: take the flag out, or add the address to extra_sans`, { code: "invalid-option" });
  }
  return server && { url: `${httpsUrl(server)}/healthz`, ca: TLS.ca };
}

async function managerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { options, need, want } = context;
  const access = (await need(obtainOwnAccess)).controllerManager;
  const extraArgs = options["controller-manager-extra-args"];
  // Nothing else reads the network. A CNI may need the controllers before it can announce it, and they then restart.
  const network = valueIn(extraArgs, "allocate-node-cidrs") === undefined ? undefined : await want(choosePodNetwork);
  const signer = await need(clientAuthority);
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
      "cluster-signing-kube-apiserver-client-cert-file": CLIENT_SIGNER.cert,
      "cluster-signing-kube-apiserver-client-key-file": CLIENT_SIGNER.key,
      "min-resync-period": "3m",
      // Kubernetes' default, which the CIS benchmark wants to see spelt out.
      "terminated-pod-gc-threshold": 12_500,
    },
    extraArgs,
    limits: {
      ...SERVING_LIMITS,
      kubeconfig: OWN_ACCESS,
      "root-ca-file": trustsCluster(context),
      "service-account-private-key-file": fixed("the charm shares, rotates and backs up the signing key"),
      "service-cluster-ip-range": fixed("use service-cidr"),
      "use-service-account-credentials": stays(true, "its own user has too few rights"),
    },
    excludes: { "cluster-signing-cert-file": SIGNER_FLAGS },
    files: [
      kubeconfigFile(CONTROLLER_MANAGER_KUBECONFIG, "kube-controller-manager", access),
      { path: CLIENT_SIGNER.cert, content: signer.cert, mode: PUBLIC },
      { path: CLIENT_SIGNER.key, content: signer.key, mode: PRIVATE },
    ],
    reads: [SIGNING_KEY],
    probe: await probeFor(context, "kube-controller-manager", extraArgs),
  };
}

const IN_SCHEDULER_CONFIG: ConfigFlags = {
  ...CLIENT_FLAGS,
  "contention-profiling": ["enableContentionProfiling", "switch"],
};

async function schedulerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { options, need } = context;
  const access = (await need(obtainOwnAccess)).scheduler;
  const [extraArgs, extraConfig] = [options["scheduler-extra-args"], options["scheduler-extra-config"]];
  const own = {
    apiVersion: "kubescheduler.config.k8s.io/v1",
    kind: "KubeSchedulerConfiguration",
    clientConnection: { kubeconfig: SCHEDULER_KUBECONFIG },
    enableProfiling: false,
    enableContentionProfiling: false,
  };
  const merged = mergeConfig(own, extraConfig);
  checkConfig("scheduler-extra-config", { "clientConnection.kubeconfig": OWN_ACCESS }, merged, own);
  const path = `${CDK}/kube-scheduler-config.yaml`;
  const config = configFile(path, withFlags("scheduler-extra-args", merged, IN_SCHEDULER_CONFIG, extraArgs));
  const losesSettings =
    Object.keys(extraConfig).length > 0 || extraArgs.some(([flag]) => Object.hasOwn(IN_SCHEDULER_CONFIG, flag));
  return {
    flags: { ...servingFlags(SCHEDULER_KUBECONFIG), config: path },
    extraArgs,
    limits: {
      ...SERVING_LIMITS,
      kubeconfig: (given) => OWN_ACCESS(given, SCHEDULER_KUBECONFIG),
      config: (given) =>
        given !== path &&
        losesSettings &&
        "the scheduler would ignore other settings of yours, so use scheduler-extra-config",
    },
    files: [config, kubeconfigFile(SCHEDULER_KUBECONFIG, "kube-scheduler", access)],
    probe: await probeFor(context, "kube-scheduler", extraArgs),
  };
}
