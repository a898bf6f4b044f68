/** What kube-proxy runs on. */
import type { PodNetwork } from "../../interfaces/kubernetes-cni.ts";
import type { Host } from "../../machine/host.ts";
import type { Mapping } from "../../machine/mapping.ts";
import { isContainer } from "../../machine/systemd.ts";
import { ANY_ADDRESS, LOOPBACK, readAddress } from "../../net/address.ts";
import { formatCidrs } from "../../net/cidr.ts";
import { httpUrl, joinHostPort, type Server } from "../../net/url.ts";
import type { ApiAccess } from "../client.ts";
import { type ComponentSettings, configFile, configOnDisk, reachedAt } from "../component.ts";
import { kubeconfigFile } from "../kubeconfig.ts";
import { CDK, PORTS, PROXY_KUBECONFIG } from "../paths.ts";
import { CLIENT_FLAGS, type ConfigFlags, withFlags } from "../settings/config-flags.ts";
import { mergeConfig, valueIn } from "../settings/extra.ts";
import { refuseUnknownKeys } from "../settings/known-keys.ts";
import { checkConfig, each, fixed, type Limits, stays } from "../settings/limits.ts";
import type { NodeContext } from "./options.ts";

const CONFIG = `${CDK}/kubeproxy/config.yaml`;
const [ARGS, EXTRA_CONFIG] = ["proxy-extra-args", "proxy-extra-config"] as const;

/** All but its logging flags and those that have limits. */
const IN_CONFIG: ConfigFlags = {
  ...CLIENT_FLAGS,
  "bind-address": ["bindAddress"],
  "bind-address-hard-fail": ["bindAddressHardFail", "switch"],
  "cluster-cidr": ["clusterCIDR"],
  "config-sync-period": ["configSyncPeriod"],
  "conntrack-max-per-core": ["conntrack.maxPerCore", "number"],
  "conntrack-min": ["conntrack.min", "number"],
  "conntrack-tcp-be-liberal": ["conntrack.tcpBeLiberal", "switch"],
  "conntrack-tcp-timeout-close-wait": ["conntrack.tcpCloseWaitTimeout"],
  "conntrack-tcp-timeout-established": ["conntrack.tcpEstablishedTimeout"],
  "conntrack-udp-timeout": ["conntrack.udpTimeout"],
  "conntrack-udp-timeout-stream": ["conntrack.udpStreamTimeout"],
  "detect-local-mode": ["detectLocalMode"],
  "feature-gates": ["featureGates", "list of Name=true"],
  "healthz-bind-address": ["healthzBindAddress"],
  "iptables-localhost-nodeports": ["iptables.localhostNodePorts", "switch"],
  "iptables-masquerade-bit": ["iptables.masqueradeBit", "number"],
  "iptables-min-sync-period": ["iptables.minSyncPeriod"],
  "iptables-sync-period": ["iptables.syncPeriod"],
  "ipvs-exclude-cidrs": ["ipvs.excludeCIDRs", "list"],
  "ipvs-min-sync-period": ["ipvs.minSyncPeriod"],
  "ipvs-scheduler": ["ipvs.scheduler"],
  "ipvs-strict-arp": ["ipvs.strictARP", "switch"],
  "ipvs-sync-period": ["ipvs.syncPeriod"],
  "ipvs-tcp-timeout": ["ipvs.tcpTimeout"],
  "ipvs-tcpfin-timeout": ["ipvs.tcpFinTimeout"],
  "ipvs-udp-timeout": ["ipvs.udpTimeout"],
  "masquerade-all": ["iptables.masqueradeAll", "switch"],
  "metrics-bind-address": ["metricsBindAddress"],
  "nodeport-addresses": ["nodePortAddresses", "list"],
  "oom-score-adj": ["oomScoreAdj", "number"],
  "pod-bridge-interface": ["detectLocal.bridgeInterface"],
  "pod-interface-name-prefix": ["detectLocal.interfaceNamePrefix"],
  "proxy-mode": ["mode"],
  "show-hidden-metrics-for-version": ["showHiddenMetricsForVersion"],
};

const OWN_ACCESS = "the charm keeps its way to the API and its token up to date";
const OWN_NAME = "it has to be the Node's name";

const CONFIG_LIMITS: Limits = { "clientConnection.kubeconfig": fixed(OWN_ACCESS), hostnameOverride: fixed(OWN_NAME) };

const LISTENERS = {
  healthz: { address: ANY_ADDRESS, port: 10256 },
  metrics: { address: LOOPBACK, port: PORTS["kube-proxy"] },
};

export function proxySettings(
  { host, options }: NodeContext,
  name: string,
  access: ApiAccess,
  network: PodNetwork | undefined,
): ComponentSettings {
  const own = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    clientConnection: { kubeconfig: PROXY_KUBECONFIG },
    hostnameOverride: name,
    clusterCIDR: formatCidrs(network?.cidrs ?? []) || undefined,
    // A container may not resize the kernel's connection table.
    conntrack: isContainer(host) ? { maxPerCore: 0 } : undefined,
  };
  const extraArgs = options[ARGS];
  const merged = mergeConfig(own, options[EXTRA_CONFIG]);
  refuseUnknownKeys(host, EXTRA_CONFIG, "kube-proxy", options[EXTRA_CONFIG]);
  checkConfig(EXTRA_CONFIG, CONFIG_LIMITS, merged, own);

  let config = withFlags(ARGS, merged, IN_CONFIG, extraArgs);
  // In this mode it reads another key.
  if (config.mode === "nftables")
    config = withFlags(ARGS, config, { "masquerade-all": ["nftables.masqueradeAll", "switch"] }, extraArgs);
  for (const purpose of ["healthz", "metrics"] as const) {
    const port = valueIn(extraArgs, `${purpose}-port`);
    const moved = port && joinHostPort({ ...bindingOf(config, purpose), port: Number(port) });
    if (moved) config = { ...config, [`${purpose}BindAddress`]: moved };
  }

  const health = listenerOf(config, "healthz");
  return {
    flags: { config: CONFIG },
    extraArgs,
    limits: {
      config: fixed(`use ${EXTRA_CONFIG}`),
      "hostname-override": (given) => given !== name && OWN_NAME,
      kubeconfig: (given) => given !== PROXY_KUBECONFIG && OWN_ACCESS,
      master: fixed(OWN_ACCESS),
      "write-config-to": fixed("kube-proxy would exit"),
      ...each("cleanup init-only", stays(false, "kube-proxy would exit")),
    },
    files: [configFile(CONFIG, config), kubeconfigFile(PROXY_KUBECONFIG, "kube-proxy", access)],
    probe: health && { url: `${httpUrl(health)}/livez` },
  };
}

/** It takes an IP address with or without a port. */
function bindingOf(config: Mapping, purpose: keyof typeof LISTENERS): Server {
  const [text, usual] = [`${config[`${purpose}BindAddress`] ?? ""}`, LISTENERS[purpose]];
  const [, bracketed, plain, port] = /^(?:\[(.*)\]|([^:]*)):(\d+)$/.exec(text) ?? [];
  return { address: readAddress(bracketed ?? plain ?? text) ?? usual.address, port: Number(port ?? usual.port) };
}

function listenerOf(config: Mapping, purpose: keyof typeof LISTENERS): Server | undefined {
  const { address, port } = bindingOf(config, purpose);
  return reachedAt(address, port);
}

/** On the settings that it runs on. */
export const proxyMetricsServer = (host: Host): Server | undefined => listenerOf(configOnDisk(host, CONFIG), "metrics");
