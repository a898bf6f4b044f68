import { API_SERVER_USER } from "../../../interfaces/tls-certificates/index.ts";
import { blocked } from "../../../juju/index.ts";
import type { ComponentSettings } from "../../../kubernetes/component.ts";
import { argsFileOf, TLS } from "../../../kubernetes/paths.ts";
import { each, fixed, type Limits, lists, trustsCluster } from "../../../kubernetes/settings/limits.ts";
import { ensureAbsent, PRIVATE, PUBLIC } from "../../../machine/files.ts";
import { isWildcard, kindOf } from "../../../net/address.ts";
import { formatCidrs } from "../../../net/cidr.ts";
import { httpsUrl } from "../../../net/url.ts";
import { CIPHER_SUITES } from "../../../pki/ciphers.ts";
import { findOwnAddresses, LOCAL_API, obtainCertificates } from "../cluster/addresses.ts";
import { connectToEtcd, ETCD_CLIENT, installEtcdClient, refuseEmptyEtcd } from "../cluster/etcd.ts";
import { serviceNetworks } from "../cluster/networks.ts";
import { keepClusterSecret, verifyingKeysOf } from "../cluster/secret.ts";
import type { ControlPlane } from "../declarations.ts";
import { prepareEncryption, refuseOwnConfig } from "../encryption/config.ts";
import { API_PORT, ETCD_TLS, SIGNING_KEY, VERIFYING_KEYS } from "../paths.ts";
import { installSnaps } from "../rollout/snaps.ts";
import { BOOTSTRAP_TOKEN, keepBootstrapToken, webhookConfig } from "../webhook/access.ts";
import { accessSettings, DOCUMENTS } from "./access.ts";
import { DELAY_FLAG, DELAY_SECONDS, DRAIN_SCRIPT, drainDropIn, installDrainScript } from "./draining.ts";

/** All that the API server needs to start, on whichever options. */
export async function apiServerFacts({ need }: ControlPlane) {
  const etcd = await need(connectToEtcd);
  await need(refuseEmptyEtcd);
  await need(installSnaps);
  await need(obtainCertificates);
  const cluster = await need(keepClusterSecret);
  const encryption = await need(prepareEncryption);
  const services = await need(serviceNetworks);
  const advertised = (await need(findOwnAddresses)).ips.find((ip) => kindOf(ip) === kindOf(services.first[0].network));
  if (!advertised)
    throw blocked("This machine has no address in the IP family of the first service-cidr: change that option");
  for (const step of [keepBootstrapToken, installEtcdClient, installDrainScript]) await need<unknown>(step);
  return { etcd, cluster, encryption, services, advertised };
}

/** It reads the options itself, so that they can be rolled back. */
export async function apiServerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { options, need } = context;
  const { etcd, cluster, encryption, services, advertised } = await need(apiServerFacts);
  const extraArgs = options["api-extra-args"];
  await refuseOwnConfig(context, extraArgs);

  const access = await accessSettings(context);
  const webhook = webhookConfig();
  const etcdCa = { path: `${ETCD_TLS}/client-ca.pem`, content: etcd.ca, mode: PUBLIC };
  const signing = { path: SIGNING_KEY, content: cluster.signingKey, mode: PRIVATE };
  const keys = verifyingKeysOf(cluster);
  const verifying = keys.length > 1 ? [{ path: VERIFYING_KEYS, content: keys.join("\n"), mode: PRIVATE }] : [];
  return {
    flags: {
      "advertise-address": advertised,
      "service-cluster-ip-range": formatCidrs(services.forApiServer),
      "tls-cert-file": TLS.server.cert,
      "tls-private-key-file": TLS.server.key,
      "tls-cipher-suites": CIPHER_SUITES,
      "min-request-timeout": 300,
      // Otherwise open watches hold up each restart, with the port already closed, until systemd kills the daemon.
      "shutdown-watch-termination-grace-period": "2s",
      [DELAY_FLAG]: `${DELAY_SECONDS}s`,
      profiling: false,

      "etcd-servers": etcd.servers.map(httpsUrl),
      "etcd-cafile": etcdCa.path,
      "etcd-certfile": ETCD_CLIENT.cert,
      "etcd-keyfile": ETCD_CLIENT.key,
      "encryption-provider-config": encryption?.path,

      "authentication-token-webhook-config-file": webhook.path,
      "authentication-token-webhook-version": "v1",
      // This is how long a revoked token goes on working. The webhook answers from memory, so asking often is cheap.
      "authentication-token-webhook-cache-ttl": "10s",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": verifying[0]?.path ?? SIGNING_KEY,
      "service-account-signing-key-file": SIGNING_KEY,

      ...access.flags,
      "enable-admission-plugins": "NodeRestriction",
      "allow-privileged": await allowsPrivileged(context),

      "kubelet-certificate-authority": TLS.ca,
      "kubelet-client-certificate": TLS.client.cert,
      "kubelet-client-key": TLS.client.key,
      "kubelet-preferred-address-types": ["InternalIP", "Hostname", "InternalDNS", "ExternalDNS", "ExternalIP"],

      "enable-aggregator-routing": true,
      "proxy-client-cert-file": TLS.client.cert,
      "proxy-client-key-file": TLS.client.key,
      // A front proxy may speak for any user, so the pair that the CA shares with everybody is not one unless asked for.
      "requestheader-allowed-names": [
        API_SERVER_USER,
        ...(options["trust-shared-client-certificate"] ? ["client"] : []),
      ],
      "requestheader-client-ca-file": TLS.ca,
      "requestheader-extra-headers-prefix": "X-Remote-Extra-",
      "requestheader-group-headers": "X-Remote-Group",
      "requestheader-username-headers": "X-Remote-User",
    },
    extraArgs: access.extraArgs,
    limits: limitsOf(context),
    excludes: { "admission-control": ["enable-admission-plugins"] },
    files: [
      etcdCa,
      webhook,
      signing,
      ...verifying,
      ...access.files,
      ...(encryption?.files ?? []),
      drainDropIn(extraArgs),
    ],
    reads: [TLS.ca, ...(encryption?.reads ?? [])],
    probe: { url: `${httpsUrl(LOCAL_API)}/readyz`, ca: TLS.ca, token: BOOTSTRAP_TOKEN, onSilence: DRAIN_SCRIPT },
  };
}

async function allowsPrivileged({ options, relations }: ControlPlane): Promise<boolean> {
  if (options["allow-privileged"] !== "auto") return options["allow-privileged"] === "true";
  return (await relations.cni.needsPrivilegedPods()) || relations["container-runtime"].hasNvidia();
}

/** Only once the server runs without them, since it may have to go back. */
export function removeUnusedDocuments({ host }: ControlPlane): void {
  const args = host.files.read(argsFileOf("kube-apiserver")) ?? "";
  for (const path of [...Object.values(DOCUMENTS), VERIFYING_KEYS])
    if (!args.includes(path)) ensureAbsent(host.files, path);
}

function limitsOf(context: ControlPlane): Limits {
  const forProxy = "or the API server could not call aggregated APIs such as metrics";
  return {
    // The webhook, the other daemons, the other units and the balancers all look for the server in one place.
    "secure-port": (given) => Number(given) !== API_PORT && `everything looks for ${API_PORT}, so use a load balancer`,
    "bind-address": (given) => !isWildcard(given) && "loopback and other machines both need it, so use 0.0.0.0 or ::",
    "service-cluster-ip-range": fixed("use service-cidr"),
    ...each(
      "tls-cert-file tls-private-key-file",
      fixed("nodes trust only the cluster's CA. Use extra_sans, or tls-sni-cert-key"),
    ),
    ...each("etcd-servers etcd-cafile etcd-certfile etcd-keyfile", fixed("backups and checks go to the related etcd")),
    ...each(
      "authentication-token-webhook-config-file authentication-token-webhook-version",
      fixed("the cluster's own tokens need it. Use authn-webhook-endpoint"),
    ),
    ...each(
      "service-account-signing-key-file service-account-signing-endpoint",
      fixed("the charm shares, rotates and backs up the signing key"),
    ),
    ...each(
      "kubelet-client-certificate kubelet-client-key proxy-client-cert-file proxy-client-key-file",
      fixed("only the charm's own pair has the rights"),
    ),
    ...each("kubelet-certificate-authority requestheader-client-ca-file", trustsCluster(context)),
    "requestheader-allowed-names": lists(API_SERVER_USER, forProxy),
    "requestheader-extra-headers-prefix": lists("X-Remote-Extra-", forProxy),
    "requestheader-group-headers": lists("X-Remote-Group", forProxy),
    "requestheader-username-headers": lists("X-Remote-User", forProxy),
  };
}
