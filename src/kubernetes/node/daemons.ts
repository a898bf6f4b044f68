import type { PodNetwork } from "../../interfaces/kubernetes-cni.ts";
import type { Probe } from "../../machine/probe.ts";
import { isContainer } from "../../machine/systemd.ts";
import type { Address } from "../../net/address.ts";
import { formatCidrs } from "../../net/cidr.ts";
import { httpUrl, isPort, onLoopback } from "../../net/url.ts";
import type { ApiAccess } from "../client.ts";
import { type ComponentSettings, configFile } from "../component.ts";
import { valueIn } from "../extra-args.ts";
import { mergeConfig } from "../extra-config.ts";
import { kubeconfigFile } from "../kubeconfig.ts";
import { CDK, KUBELET_KUBECONFIG, PROXY_KUBECONFIG, TLS } from "../paths.ts";
import { tuneKernel } from "./kernel.ts";
import type { NodeContext } from "./options.ts";
import type { Taint } from "./syntax.ts";

export interface KubeletSettings {
  readonly name: string;
  readonly hasCloudProvider: boolean | undefined;
  readonly access: ApiAccess;
  readonly ips: readonly Address[];
  readonly dnsDomain: string;
  readonly dnsAddress: Address | undefined;
  readonly taints?: readonly Taint[];
}

export async function kubeletSettings(context: NodeContext, settings: KubeletSettings): Promise<ComponentSettings> {
  const { host, options, relations, need } = context;
  const { name, hasCloudProvider, access, ips, dnsDomain, dnsAddress, taints = [] } = settings;
  await need(tuneKernel);
  // Pods cannot reach systemd-resolved's stub on the machine's loopback, so they are given the servers behind it.
  const usesStub = host.files.readLink("/etc/resolv.conf")?.endsWith("/stub-resolv.conf");
  const own = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { anonymous: { enabled: false }, x509: { clientCAFile: TLS.ca } },
    authorization: { mode: "Webhook" },
    readOnlyPort: 0,
    tlsCertFile: TLS.server.cert,
    tlsPrivateKeyFile: TLS.server.key,
    clusterDomain: dnsDomain,
    clusterDNS: dnsAddress && [dnsAddress],
    resolvConf: usesStub ? "/run/systemd/resolve/resolv.conf" : undefined,
    failSwapOn: false,
    protectKernelDefaults: true,
    registerWithTaints: taints.length > 0 ? taints : undefined,
  };
  const merged = mergeConfig(own, options["kubelet-extra-config"]);
  const config = configFile(`${CDK}/kubelet/config.yaml`, merged);
  const extraArgs = options["kubelet-extra-args"];
  return {
    flags: {
      "cloud-provider": hasCloudProvider ? "external" : undefined,
      config: config.path,
      "container-runtime-endpoint": await relations["container-runtime"].socket(),
      "hostname-override": name,
      kubeconfig: KUBELET_KUBECONFIG,
      "node-ip": ips.length > 0 ? ips : undefined,
    },
    extraArgs,
    files: [config, kubeconfigFile(KUBELET_KUBECONFIG, "kubelet", access)],
    reads: [TLS.ca, TLS.server.cert, TLS.server.key],
    probe: probeAt(valueIn(extraArgs, "healthz-port") ?? merged.healthzPort ?? 10248, "/healthz"),
  };
}

export function proxySettings(
  context: NodeContext,
  name: string,
  access: ApiAccess,
  network: PodNetwork | undefined,
): ComponentSettings {
  const { host, options } = context;
  const own = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    clientConnection: { kubeconfig: PROXY_KUBECONFIG },
    hostnameOverride: name,
    clusterCIDR: formatCidrs(network?.cidrs ?? []) || undefined,
    // A container may not resize the kernel's connection table.
    conntrack: isContainer(host) ? { maxPerCore: 0 } : undefined,
  };
  const merged = mergeConfig(own, options["proxy-extra-config"]);
  const config = configFile(`${CDK}/kubeproxy/config.yaml`, merged);
  return {
    flags: { config: config.path },
    extraArgs: options["proxy-extra-args"],
    files: [config, kubeconfigFile(PROXY_KUBECONFIG, "kube-proxy", access)],
    probe: probeAt(/:(\d+)$/.exec(`${merged.healthzBindAddress}`)?.[1] ?? 10256, "/livez"),
  };
}

/** The operator may move the port, or switch it off with 0. */
function probeAt(port: unknown, path: string): Probe | undefined {
  return isPort(Number(port)) ? { url: httpUrl(onLoopback(Number(port))) + path } : undefined;
}
