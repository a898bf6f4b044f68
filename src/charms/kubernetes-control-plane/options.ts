import { nameMatching, oneOf, option, parseDuration, words } from "../../juju/index.ts";
import { frontOptions } from "../../kubernetes/front-address.ts";
import { labelsOption, nodeOptions } from "../../kubernetes/node/options.ts";
import { isDnsName, parseImage, parseLabels, parseTaints } from "../../kubernetes/node/syntax.ts";
import { extraArgsOption, extraConfigOption } from "../../kubernetes/settings/extra.ts";
import { isMapping, type Mapping, parseMapping } from "../../machine/mapping.ts";
import { kindOf, withoutLogin } from "../../net/address.ts";
import { type Cidr, parseCidr } from "../../net/cidr.ts";
import { parseCertificates, unwrapPem } from "../../pki/pem.ts";

const parseApplication = nameMatching(/^[a-z][a-z0-9-]*$/, "an application's name (such as aws-cloud-provider)");

function parseReservedLabel(word: string): string {
  const [, app, label] = /^([^:]+):(.*[^-])$/.exec(word) ?? [];
  if (!app || !label)
    throw new Error(`"${word}" is not an application and a label (such as gpu:node-role.kubernetes.io/gpu)`);
  parseLabels(label.includes("=") ? label : `${label}=`);
  return `${parseApplication(app)}:${label}`;
}

/** As text, since it is an option's default and every hook would otherwise pay to render it. */
export const DEFAULT_AUDIT_POLICY = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # The cluster's own routine reads.
  - {level: None, users: ["system:apiserver"], verbs: [get, list, watch]}
  - {level: None, users: ["system:kube-proxy"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["juju:node-proxiers"], verbs: [watch], resources: [{resources: [endpoints, services]}]}
  - {level: None, userGroups: ["system:nodes"], verbs: [get], resources: [{resources: [nodes]}]}
  - {level: None, users: ["system:unsecured"], namespaces: [kube-system], verbs: [get], resources: [{resources: [endpoints]}]}
  # These bodies hold credentials.
  - level: Metadata
    resources:
      - {resources: [secrets, serviceaccounts/token]}
      - {group: authentication.k8s.io, resources: [tokenreviews]}
  - level: Request
`;

const MODES = ["Node", "RBAC", "Webhook", "ABAC", "AlwaysAllow", "AlwaysDeny"] as const;

const parseDnsProvider = oneOf(["auto", "core-dns", "none"]);
const dnsName = (what: string) => nameMatching({ test: isDnsName }, what);

/** It is kept as it is if it is a mapping with this list, and is undefined if it is empty. The API server judges the rest. */
const documentOption = (list: string, description: string, usual = "") =>
  option.string({
    description,
    default: usual,
    verbatim: true,
    parse(text) {
      const example = `{${list}: [...]}`;
      if (!text.trim()) return undefined;
      if (text === usual || Array.isArray(parseMapping(text, example)[list])) return text;
      throw new Error(`it has no list of ${list} (such as ${example})`);
    },
  });

/** One of the API server's own configuration files. It is undefined if it is empty, and the API server judges the rest. */
const structuredOption = (kind: string, description: string, check?: (config: Mapping) => void) =>
  option.string({
    description: `The text, not the path, of an ${kind} in YAML: ${description} It may name files of extra-files.`,
    default: "",
    verbatim: true,
    parse(text) {
      const example = `{apiVersion: apiserver.config.k8s.io/v1, kind: ${kind}, ...}`;
      const config = parseMapping(text, example, { uniqueKeys: true });
      if (Object.keys(config).length === 0) return undefined;
      if (config.kind !== kind || !config.apiVersion) throw new Error(`it is not an ${kind} (such as ${example})`);
      check?.(config);
      return config;
    },
  });

/** The charm's own probes are an admin's, and would pass while nodes and controllers are locked out. */
function requireOwnAuthorizers({ authorizers }: Mapping): void {
  const types = (Array.isArray(authorizers) ? authorizers : []).map((each) => isMapping(each) && each.type);
  const missing = ["Node", "RBAC"].find((type) => !types.includes(type) && !types.includes("AlwaysAllow"));
  if (missing)
    throw new Error(`it has no ${missing} authorizer, which the cluster needs (such as {type: RBAC, name: rbac})`);
}

const accessOptions = {
  "admission-config": structuredOption(
    "AdmissionConfiguration",
    "settings of admission plugins, such as Pod Security's defaults.",
  ),
  "authentication-config": structuredOption(
    "AuthenticationConfiguration",
    "the OIDC issuers whose tokens sign in, each with its CA. The cluster's own tokens go on working.",
  ),
  "authorization-config": structuredOption(
    "AuthorizationConfiguration",
    "the authorizers, in place of authorization-mode. Node and RBAC have to be among them.",
    requireOwnAuthorizers,
  ),
  "audit-policy": documentOption(
    "rules",
    "Which requests go into /root/cdk/audit/audit.log, as an audit Policy in YAML. Empty records none. The default leaves out the bodies that hold credentials.",
    DEFAULT_AUDIT_POLICY,
  ),
  "audit-webhook-config": documentOption(
    "clusters",
    "A kubeconfig that names a service to which audit events are sent as well.",
  ),
  "authn-webhook-ca": option.string({
    description:
      "PEM certificates to trust for authn-webhook-endpoint, besides the machine's and the cluster's. The service's own certificate may be given, and is then accepted under any name.",
    default: "",
    verbatim: true,
    parse: (text) => (text.trim() ? parseCertificates(unwrapPem(text)).map(String) : []),
  }),
  "authn-webhook-endpoint": option.string({
    description:
      "The URL of a service that is sent a TokenReview for each bearer token that the cluster does not know.",
    default: "",
    parse: parseEndpoint,
  }),
  "admin-applications": option.string({
    description:
      "The applications, separated by commas, that get admin rights on `kube-control` and `tokens`, and any user and group that they ask for. Cloud provider and storage charms need that, and so do workers with Cilium, Kube-OVN, Canal or `ingress=true`. Taking a name out takes the rights away.",
    default: "",
    parse: (text) => [...new Set(words(text).map(parseApplication))],
  }),
  "authorization-mode": option.string({
    description: `The authorizers that the API server asks in turn, out of ${MODES.join(", ")}.`,
    default: "Node,RBAC",
    parse: parseModes,
  }),
  "authorization-webhook-config-file": documentOption(
    "clusters",
    "The text, not the path, of a kubeconfig that names the service behind the Webhook authorizer.",
  ),
  "trust-shared-client-certificate": option.flag(
    "Let the certificate named `client`, which the CA hands to every related Python charm, act as a front proxy. Whoever holds it can then speak for any user.",
  ),
};

const addonOptions = {
  "default-storage": option.string({
    description:
      "The StorageClass to mark as the only default, once it exists. `auto` marks `ceph-xfs` if no other is marked. Empty leaves the classes alone.",
    default: "auto",
    parse: (text) => text && dnsName("the name of a StorageClass (such as ceph-xfs)")(text),
  }),
  "dns-provider": option.string({
    description:
      "The cluster DNS to deploy: `core-dns`, `auto` (the same) or `none`. A dns-provider relation decides what pods use, not what is deployed.",
    default: "auto",
    parse: (text) => (parseDnsProvider(text) === "none" ? "none" : "core-dns"),
  }),
  "enable-dashboard-addons": option.boolean({
    description: "Whether to deploy the Kubernetes Dashboard. Switching it off deletes namespace kubernetes-dashboard.",
    default: true,
  }),
  "enable-metrics": option.boolean({
    description: "Whether to deploy metrics-server and kube-state-metrics.",
    default: true,
  }),
  "enable-nvidia-plugin": option.string({
    description: "Retired: any value but `false` blocks the unit. Deploy the nvidia-gpu-operator charm instead.",
    default: "false",
    parse: (text) => text.toLowerCase() !== "false",
  }),
  "ignore-kube-system-pods": option.string({
    description: "Prefixes, as words, of the names of kube-system pods that the status should not wait for.",
    default: "",
    parse: (text) => words(text).map(nameMatching(/^[a-z0-9.-]+$/, "the start of a pod's name (such as coredns-)")),
  }),
};

export const GATEWAY_API_VERSION = "v1.5.1";

function parseGatewayNamespace(word: string): string {
  const [, app, namespace] = /^([^:]+):([a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?)$/.exec(word.toLowerCase()) ?? [];
  if (!app || !namespace)
    throw new Error(`"${word}" is not an application and a namespace (such as kubernetes-worker:web)`);
  if (namespace === "kube-system")
    throw new Error("kube-system holds the token store: serve another namespace (such as kubernetes-worker:web)");
  return `${parseApplication(app)}:${namespace}`;
}

/** They are the control plane's, since a worker that could set them could read any Secret. */
const gatewayOptions = {
  "gateway-api-source": option.string({
    description: `The URL of a folder with the files of Gateway API ${GATEWAY_API_VERSION}'s standard channel. They are fetched, and checked by their sums, only if a worker has gateway=true and the cluster lacks them.`,
    default: `https://raw.githubusercontent.com/kubernetes-sigs/gateway-api/${GATEWAY_API_VERSION}/config/crd/standard`,
    parse(text) {
      if (!/^(https?|file):\/\//i.test(text) || !URL.canParse(text))
        throw new Error("it is not a URL (such as https://mirror.example.com/gateway-api)");
      return new URL(text).href.replace(/(?<!\/)\/+$/, "");
    },
  }),
  "gateway-image": option.string({
    description: "The image of Traefik, for workers with gateway=true.",
    default: "docker.io/library/traefik:v3.7",
    parse: parseImage,
  }),
  "gateway-namespaces": option.string({
    description:
      "The namespaces whose Gateways, routes and Ingresses a worker application's gateway serves, as `application:namespace` words. It can read every Secret in those, and so can root on those workers.",
    default: "",
    parse: (text) => [...new Set(words(text).map(parseGatewayNamespace))],
  }),
};

export const options = {
  ...nodeOptions,
  ...frontOptions,
  ...accessOptions,
  ...addonOptions,
  ...gatewayOptions,
  "encrypt-secrets": option.boolean({
    description:
      "Encrypt Secrets in etcd, old ones too, with keys that a Juju secret holds. `false` decrypts them. Unset, it is on, but gives way to Vault or an `encryption-provider-config` of your own, and after a Python charm waits for `finish-migration`.",
  }),
  "seal-tokens": option.boolean({
    description:
      "Seal the Secrets of the token store, so that rights to Secrets in kube-system neither read a token nor make one. `false` unseals them, and a Secret that you make then works as a token. Unset, it is on, but after a Python charm waits for `finish-migration`.",
  }),
  "allow-privileged": option.string({
    description:
      "Whether pods may run privileged: `true`, `false`, or `auto`, which allows it if the CNI (Calico, Cilium, Kube-OVN) or an NVIDIA runtime needs it.",
    default: "auto",
    parse: oneOf(["auto", "true", "false"]),
  }),
  "api-extra-args": extraArgsOption("the API server"),
  "controller-manager-extra-args": extraArgsOption("the controller manager"),
  "default-cni": option.string({
    description: "With several CNI applications related, the one that pods use. Empty picks the alphabetically first.",
    default: "",
    parse: nameMatching(/^[\w.-]*$/, "the name of one application (such as calico)"),
  }),
  dns_domain: option.string({
    description: "The DNS domain under which Services are named.",
    default: "cluster.local",
    parse: (text) => dnsName("a domain (such as cluster.local)")(text.replace(/(?<=.)\.$/, "")),
  }),
  "image-registry": option.string({
    description: "The registry, with any path, from which nodes pull the cluster's own images.",
    default: "rocks.canonical.com:443/cdk",
    parse: parseRegistry,
  }),
  labels: labelsOption("node-role.kubernetes.io/control-plane="),
  "register-with-taints": option.string({
    description: "Taints, as `key[=value]:effect` words, that each unit's Node gets when it first registers.",
    default: "node-role.kubernetes.io/control-plane:NoSchedule",
    parse: parseTaints,
  }),
  "reserved-labels": option.string({
    description:
      "The labels under kubernetes.io and k8s.io that workers may give their Nodes, though Kubernetes keeps them from kubelets. Each word is `application:key=value`, or `application:key` for any value.",
    default: "",
    parse: (text) => [...new Set(words(text).map(parseReservedLabel))],
  }),
  "scheduler-extra-args": extraArgsOption("the scheduler"),
  "scheduler-extra-config": extraConfigOption("the scheduler", "{percentageOfNodesToScore: 50}"),
  "service-cidr": option.string({
    description:
      "The network of Service addresses, or one per IP family with the primary first. Once the cluster is up, a network can only be widened, and a second family added.",
    default: "10.152.183.0/24",
    parse: parseServiceCidrs,
  }),
  "stagger-snap-refreshes": option.boolean({
    description:
      "Give each unit its own 20 minutes of the week in which snapd may apply patch releases, so that no two API servers restart together. If false, the charm does not touch snapd's `refresh.timer`.",
    default: true,
  }),
  "token-grace-period": option.string({
    description:
      "How long the tokens of a unit that has left keep working, unless it is a node that can be shown to be gone. It covers a relation that has ended or is cross-model, and a cloud provider's clean-up. Such as `30m` or `2d`.",
    default: "1h",
    parse: parseDuration,
  }),
};

function parseRegistry(text: string): string {
  const registry = text.replace(/(?<!\/)\/+$/, "");
  if (/^[\w.:[\]-]+(\/[\w.-]+)*$/.test(registry)) return registry;
  const advice = /:\/\/|@/.test(text) ? ": leave out the scheme and any login" : "";
  throw new Error(`"${withoutLogin(text)}" is not a registry${advice} (such as registry.example.com:5000/k8s)`);
}

export function parseServiceCidrs(text: string): [Cidr, ...Cidr[]] {
  const [first = parseCidr(text), ...others] = words(text).map(parseCidr);
  const families = new Set([first, ...others].map(({ network }) => kindOf(network)));
  if (families.size <= others.length)
    throw new Error(`"${text}" has two networks of one family (such as 10.152.183.0/24,fd98::/112)`);
  return [first, ...others];
}

function parseModes(text: string): string[] {
  const modes = words(text).map(oneOf(MODES));
  if (modes.length === 0) throw new Error("it names no authorizer (such as Node,RBAC)");
  return [...new Set(modes)];
}

function parseEndpoint(text: string): string | undefined {
  if (!text) return undefined;
  // It is not quoted, since it may hold a password.
  if (!/^https?:\/\/.+$/i.test(text) || !URL.canParse(text))
    throw new Error("it is not a URL (such as https://auth.example.com:8443/webhook)");
  return new URL(text).href;
}
