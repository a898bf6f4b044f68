/** What the kubelet runs on. */

import type { Host } from "../../machine/host.ts";
import type { Mapping } from "../../machine/mapping.ts";
import { ensureSysctl, hasIpv6, maskKernelParameters } from "../../machine/sysctl.ts";
import { isContainer } from "../../machine/systemd.ts";
import { type Address, isWildcard, readAddress } from "../../net/address.ts";
import { httpUrl, type Server } from "../../net/url.ts";
import { certifies } from "../../pki/certificate.ts";
import { CIPHER_SUITES } from "../../pki/ciphers.ts";
import { loadIdentity } from "../../pki/store.ts";
import type { ApiAccess } from "../client.ts";
import { type ComponentSettings, configFile, configOnDisk, configuredArguments, reachedAt } from "../component.ts";
import { kubeconfigFile } from "../kubeconfig.ts";
import { CDK, KUBELET_CONFIG, KUBELET_KUBECONFIG, PORTS, TLS } from "../paths.ts";
import { type Arguments, itemsOf, mergeConfig, valueIn } from "../settings/extra.ts";
import { refuseUnknownKeys } from "../settings/known-keys.ts";
import { checkConfig, fixed, type Limit, stays, trustsCluster } from "../settings/limits.ts";
import { KUBELET_EXPECTS, type NodeContext } from "./options.ts";
import type { Taint } from "./syntax.ts";

const EXTRA_CONFIG = "kubelet-extra-config";

export interface KubeletFacts {
  readonly hasCloudProvider: boolean | undefined;
  readonly access: ApiAccess;
  readonly ips: readonly Address[];
  readonly dnsDomain: string;
  readonly dnsAddress: Address | undefined;
  readonly taints?: readonly Taint[];
}

export async function kubeletSettings(
  context: NodeContext,
  name: string,
  facts: KubeletFacts,
): Promise<ComponentSettings & { readonly config: Mapping }> {
  const { host, options, relations, need } = context;
  const { hasCloudProvider, access, ips, dnsDomain, dnsAddress, taints = [] } = facts;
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
    tlsCipherSuites: CIPHER_SUITES,
    clusterDomain: dnsDomain,
    clusterDNS: dnsAddress && [dnsAddress],
    resolvConf: usesStub ? "/run/systemd/resolve/resolv.conf" : undefined,
    failSwapOn: false,
    protectKernelDefaults: true,
    seccompDefault: true,
    // About half of the threads that the kernel allows a machine of 4 GiB.
    podPidsLimit: 16_384,
    registerWithTaints: taints.length > 0 ? taints : undefined,
  };
  const [config, extraArgs] = [mergeConfig(own, options[EXTRA_CONFIG]), options["kubelet-extra-args"]];
  const limits = limitsOf(context, ips);
  refuseUnknownKeys(host, EXTRA_CONFIG, "kubelet", options[EXTRA_CONFIG]);
  checkConfig(
    EXTRA_CONFIG,
    Object.fromEntries(limits.flatMap(([, key, limit]) => (key ? [[key, limit]] : []))),
    config,
    own,
  );
  const setting = (flag: string, key: string) => settingIn({ config, args: extraArgs }, flag, key);
  const health = reachedAt(
    setting("healthz-bind-address", "healthzBindAddress"),
    setting("healthz-port", "healthzPort") ?? 10248,
  );
  const socket = await relations["container-runtime"].socket();
  return {
    config,
    flags: {
      "cloud-provider": hasCloudProvider ? "external" : undefined,
      config: KUBELET_CONFIG,
      "container-runtime-endpoint": config.containerRuntimeEndpoint?.toString() ?? socket,
      "hostname-override": name,
      kubeconfig: KUBELET_KUBECONFIG,
      "node-ip": ips.length > 0 ? ips : undefined,
    },
    extraArgs,
    limits: Object.fromEntries(limits.map(([flag, , limit]) => [flag, limit])),
    files: [configFile(KUBELET_CONFIG, config), kubeconfigFile(KUBELET_KUBECONFIG, "kubelet", access)],
    reads: [TLS.ca, TLS.server.cert, TLS.server.key],
    probe: health && { url: `${httpUrl(health)}/healthz` },
  };
}

/** Most settings have both a flag and a key. */
function limitsOf(context: NodeContext, ips: readonly Address[]): [flag: string, key: string, Limit][] {
  const ownPair = fixed(
    "the API server accepts only a certificate of the cluster's CA. For more names, use extra_sans",
  );
  const ownToken = "the kubelet signs in with a token that the charm keeps up to date";
  const isOwn = (text: string) => isWildcard(text) || ips.some((ip) => ip === readAddress(text));
  const isCertified = (text: string) => {
    const [identity, address] = [loadIdentity(context.host.files, CDK), readAddress(text)];
    return isOwn(text) || (!!identity && !!address && certifies(identity, address));
  };
  return [
    ["address", "address", (given) => !isOwn(given) && "the API server reaches it at the Node's own address"],
    ["authentication-token-webhook", "authentication.webhook.enabled", stays(true, "metrics are fetched with tokens")],
    ["bootstrap-kubeconfig", "", fixed(ownToken)],
    [
      "client-ca-file",
      "authentication.x509.clientCAFile",
      (given, own) => (given ? trustsCluster(context)(given, own) : "the API server signs in with a certificate"),
    ],
    ["config", "", fixed(`use ${EXTRA_CONFIG}`)],
    ["config-dir", "", fixed(`use ${EXTRA_CONFIG}`)],
    ["enable-server", "enableServer", stays(true, "logs, exec and metrics need its server")],
    ["hostname-override", "", fixed("a Node, its token and its certificate are named after the host")],
    ["kubeconfig", "", fixed(ownToken)],
    [
      "node-ip",
      "",
      (given) => !itemsOf(given).every(isCertified) && "this unit's certificate does not name that address",
    ],
    ["register-node", "registerNode", stays(true, "nothing else makes the Node")],
    ["rotate-certificates", "rotateCertificates", stays(false, ownToken)],
    [
      "rotate-server-certificates",
      "serverTLSBootstrap",
      stays(false, "the related CA issues and renews its certificate"),
    ],
    ["tls-cert-file", "tlsCertFile", (given) => ownPair(given, TLS.server.cert)],
    ["tls-private-key-file", "tlsPrivateKeyFile", (given) => ownPair(given, TLS.server.key)],
  ];
}

/** A flag wins over the file. */
export interface KubeletSettings {
  readonly config: Mapping;
  readonly args: Arguments;
}

export const kubeletOnDisk = (host: Host): KubeletSettings => ({
  args: configuredArguments(host, "kubelet"),
  config: configOnDisk(host, KUBELET_CONFIG),
});

const settingIn = ({ args, config }: KubeletSettings, flag: string, key: string) =>
  valueIn(args, flag) ?? config[key]?.toString();

/** Where it serves logs and metrics, on the settings that it runs on. */
export function kubeletServer(host: Host): Server | undefined {
  const settings = kubeletOnDisk(host);
  return reachedAt(settingIn(settings, "address", "address"), settingIn(settings, "port", "port") ?? PORTS.kubelet);
}

async function tuneKernel({ host, options }: NodeContext): Promise<void> {
  if (isContainer(host)) return maskKernelParameters(host, `${CDK}/lxd-kernel-params`, KUBELET_EXPECTS);
  // The option's default names IPv6 parameters, which a kernel booted with `ipv6.disable=1` does not have.
  const wanted = Object.entries(options.sysctl).filter(([key]) => !key.startsWith("net.ipv6.") || hasIpv6(host));
  await ensureSysctl(host, "50-kubernetes-charm", { ...KUBELET_EXPECTS, ...Object.fromEntries(wanted) });
}
