import { blocked } from "../../../juju/index.ts";
import type { ComponentSettings } from "../../../kubernetes/component.ts";
import { valueIn } from "../../../kubernetes/extra-settings.ts";
import { TLS } from "../../../kubernetes/paths.ts";
import { ensureFile, PRIVATE, PUBLIC } from "../../../machine/files.ts";
import { kindOf } from "../../../net/address.ts";
import { formatCidrs } from "../../../net/cidr.ts";
import { httpsUrl } from "../../../net/url.ts";
import { CIPHER_SUITES } from "../../../pki/ciphers.ts";
import { findOwnAddresses, LOCAL_API } from "../cluster/addresses.ts";
import { API_SERVER_USER, obtainCertificates } from "../cluster/certificates.ts";
import { connectToEtcd } from "../cluster/etcd.ts";
import { serviceNetworks } from "../cluster/networks.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import type { ControlPlane } from "../declarations.ts";
import { prepareEncryption } from "../encryption/config.ts";
import { ETCD_TLS, SIGNING_KEY } from "../paths.ts";
import { installSnaps } from "../rollout/snaps.ts";
import { BOOTSTRAP_TOKEN, keepBootstrapToken, webhookConfig } from "../webhook/access.ts";
import { accessSettings } from "./access.ts";
import { DELAY_FLAG, DELAY_SECONDS, drainingFiles } from "./draining.ts";

export async function apiServerSettings(context: ControlPlane): Promise<ComponentSettings> {
  const { host, options, need } = context;
  const etcd = await need(connectToEtcd);
  await need(installSnaps);
  await need(obtainCertificates);
  const { signingKey } = await need(keepClusterSecret);
  const webhook = webhookConfig();
  const encryption = await need(prepareEncryption);
  if (
    encryption &&
    (valueIn(options["api-extra-args"], "encryption-provider-config") ?? encryption.path) !== encryption.path
  )
    throw blocked("Secrets are encrypted with the charm's key: take encryption-provider-config out of api-extra-args");
  const services = await need(serviceNetworks);
  const access = accessSettings(context);
  const addresses = await need(findOwnAddresses);

  const advertised = addresses.ips.find((ip) => kindOf(ip) === kindOf(services.first[0].network));
  if (!advertised)
    throw blocked("This machine has no address in the IP family of the first service-cidr: change that option");

  const etcdCa = { path: `${ETCD_TLS}/client-ca.pem`, content: etcd.ca, mode: PUBLIC };
  const etcdCert = { path: `${ETCD_TLS}/client-cert.pem`, content: etcd.client.cert, mode: PUBLIC };
  const etcdKey = { path: `${ETCD_TLS}/client-key.pem`, content: etcd.client.key, mode: PRIVATE };
  const signing = { path: SIGNING_KEY, content: signingKey, mode: PRIVATE };
  await need(keepBootstrapToken);

  // The server reads these for each connection, as it does its own pairs, so a renewal restarts nothing.
  for (const file of [etcdKey, etcdCert]) ensureFile(host.files, file);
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
      "etcd-certfile": etcdCert.path,
      "etcd-keyfile": etcdKey.path,
      "encryption-provider-config": encryption?.path,

      "anonymous-auth": false,
      "client-ca-file": TLS.ca,
      "authentication-token-webhook-config-file": webhook.path,
      "authentication-token-webhook-version": "v1",
      // This is how long a revoked token goes on working. The webhook answers from memory, so asking often is cheap.
      "authentication-token-webhook-cache-ttl": "10s",
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": SIGNING_KEY,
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
    extraArgs: options["api-extra-args"],
    files: [
      ...[etcdCa, webhook, signing, ...access.files, ...(encryption?.files ?? [])],
      ...drainingFiles(options["api-extra-args"]),
    ],
    reads: [TLS.ca, ...(encryption?.reads ?? [])],
    probe: { url: `${httpsUrl(LOCAL_API)}/readyz`, ca: TLS.ca, token: BOOTSTRAP_TOKEN },
  };
}

async function allowsPrivileged({ options, relations }: ControlPlane): Promise<boolean> {
  if (options["allow-privileged"] !== "auto") return options["allow-privileged"] === "true";
  const networks = [...(await relations.cni.networks()).values()];
  return (
    networks.some(({ configFile }) => /calico|cilium|kube-ovn/.test(configFile)) ||
    relations["container-runtime"].hasNvidia()
  );
}
