/** Names, labels and the pod's template are the Python charm's: any difference would replace a running controller. */
import type { KubernetesObject, V1Container, V1DaemonSetSpec, V1PolicyRule } from "@kubernetes/client-node";
import type { KeyPair } from "../../../pki/certificate.ts";

export interface IngressSettings {
  readonly image: string;
  readonly tls: KeyPair | undefined;
  readonly completesChains: boolean;
  readonly passesTlsThrough: boolean;
  readonly usesForwardedHeaders: boolean;
  readonly trustedProxies: string;
}

/** Marks a namespace whose controller this charm has deployed, and so may delete. */
export const MANAGED = "juju.is/managed-ingress.v1";
export const DAEMON_SET_PREFIX = "nginx-ingress-controller-";

const RBAC = "rbac.authorization.k8s.io";
const SECRET = "default-ssl-certificate";
const HEALTH_PORT = 10254;

export function pathOf({ apiVersion = "", kind = "", metadata }: KubernetesObject): string {
  const group = apiVersion.includes("/") ? "apis" : "api";
  const scope = metadata?.namespace ? `/namespaces/${metadata.namespace}` : "";
  return `/${group}/${apiVersion}${scope}/${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}/${metadata?.name}`;
}

/** The getters give an object's identity and what never varies; `all` gives the whole of each. */
export class IngressObjects {
  readonly ownLabel: string;
  readonly #namespace: string;
  readonly #selector: Readonly<Record<string, string>>;

  constructor(private readonly app: string) {
    this.ownLabel = `cdk-${app}-ingress`;
    this.#namespace = `ingress-nginx-${app}`;
    this.#selector = { "app.kubernetes.io/name": this.#namespace, "app.kubernetes.io/part-of": this.#namespace };
  }

  /** In the order in which they can be made. */
  all(settings: IngressSettings): KubernetesObject[] {
    const { tls, usesForwardedHeaders, trustedProxies } = settings;
    const account = this.#local("v1", "ServiceAccount", `nginx-ingress-serviceaccount-${this.app}`);
    const role = this.#local(`${RBAC}/v1`, "Role", `nginx-ingress-role-${this.app}`);
    const roleBinding = this.#local(`${RBAC}/v1`, "RoleBinding", `nginx-ingress-role-nisa-binding-${this.app}`);
    const grant = ({ kind, metadata }: KubernetesObject) => ({
      roleRef: { apiGroup: RBAC, kind, name: metadata?.name },
      subjects: [{ kind: account.kind, name: account.metadata.name, namespace: this.#namespace }],
    });
    const encode = (pem: string) => Buffer.from(pem).toString("base64");
    const secretData = tls && { "tls.crt": encode(tls.cert), "tls.key": encode(tls.key) };
    const nginx = { "use-forwarded-headers": `${usesForwardedHeaders}`, "proxy-real-ip-cidr": trustedProxies };
    const objects = [
      this.namespace,
      ...(secretData ? [{ ...this.secret, type: "Opaque", data: secretData }] : []),
      { ...this.#local("v1", "ConfigMap", "nginx-configuration"), data: nginx },
      this.#local("v1", "ConfigMap", "tcp-services"),
      this.#local("v1", "ConfigMap", "udp-services"),
      account,
      { ...this.clusterRole, rules: CLUSTER_RULES },
      { ...role, rules: NAMESPACE_RULES },
      { ...roleBinding, ...grant(role) },
      { ...this.clusterRoleBinding, ...grant(this.clusterRole) },
      { ...this.daemonSet, spec: this.#daemonSetSpec(account.metadata.name, settings) },
      { ...this.ingressClass, spec: { controller: "k8s.io/ingress-nginx" } },
    ];
    return objects;
  }

  get namespace() {
    const metadata = { name: this.#namespace, labels: { [this.ownLabel]: "true" }, annotations: { [MANAGED]: "true" } };
    return { apiVersion: "v1", kind: "Namespace", metadata };
  }

  get secret() {
    return this.#local("v1", "Secret", SECRET);
  }

  get clusterRole() {
    return this.#global(`${RBAC}/v1`, "ClusterRole", `nginx-ingress-clusterrole-${this.app}`);
  }

  get clusterRoleBinding() {
    return this.#global(`${RBAC}/v1`, "ClusterRoleBinding", `nginx-ingress-clusterrole-nisa-binding-${this.app}`);
  }

  get daemonSet() {
    const labels = { "juju-application": `nginx-ingress-${this.app}`, "cdk-restart-on-ca-change": "true" };
    return this.#local("apps/v1", "DaemonSet", DAEMON_SET_PREFIX + this.app, labels);
  }

  /** All worker applications share it, so it has no label that they would disagree on. */
  get ingressClass() {
    const metadata = {
      name: "nginx-ingress-controller",
      labels: { [this.ownLabel]: "true" },
      annotations: { "ingressclass.kubernetes.io/is-default-class": "true" },
    };
    return { apiVersion: "networking.k8s.io/v1", kind: "IngressClass", metadata };
  }

  #global(apiVersion: string, kind: string, name: string, labels = {}) {
    return { apiVersion, kind, metadata: { name, labels: { ...this.#selector, [this.ownLabel]: "true", ...labels } } };
  }

  #local(apiVersion: string, kind: string, name: string, labels = {}) {
    const { metadata } = this.#global(apiVersion, kind, name, labels);
    return { apiVersion, kind, metadata: { ...metadata, namespace: this.#namespace } };
  }

  #daemonSetSpec(serviceAccountName: string, settings: IngressSettings): V1DaemonSetSpec {
    const annotations = { "prometheus.io/port": `${HEALTH_PORT}`, "prometheus.io/scrape": "true" };
    return {
      selector: { matchLabels: this.#selector },
      template: {
        metadata: { labels: this.#selector, annotations },
        spec: {
          serviceAccountName,
          nodeSelector: { "juju-application": this.app },
          terminationGracePeriodSeconds: 60,
          hostNetwork: true,
          containers: [container(`nginx-ingress-controller${this.app}`, settings)],
        },
      },
    };
  }
}

function container(name: string, { image, tls, completesChains, passesTlsThrough }: IngressSettings): V1Container {
  const asPython = (flag: boolean) => (flag ? "True" : "False");
  const fromPod = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const probe = {
    httpGet: { path: "/healthz", port: HEALTH_PORT, scheme: "HTTP" },
    periodSeconds: 10,
    timeoutSeconds: 1,
    successThreshold: 1,
    failureThreshold: 3,
  };
  return {
    name,
    image,
    args: [
      "/nginx-ingress-controller",
      "--configmap=$(POD_NAMESPACE)/nginx-configuration",
      "--tcp-services-configmap=$(POD_NAMESPACE)/tcp-services",
      "--udp-services-configmap=$(POD_NAMESPACE)/udp-services",
      "--annotations-prefix=nginx.ingress.kubernetes.io",
      `--enable-ssl-chain-completion=${asPython(completesChains)}`,
      `--enable-ssl-passthrough=${asPython(passesTlsThrough)}`,
      ...(tls ? [`--default-ssl-certificate=$(POD_NAMESPACE)/${SECRET}`] : []),
    ],
    env: [fromPod("POD_NAME", "metadata.name"), fromPod("POD_NAMESPACE", "metadata.namespace")],
    ports: [
      { name: "http", containerPort: 80 },
      { name: "https", containerPort: 443 },
    ],
    securityContext: { runAsUser: 101, capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } },
    livenessProbe: { ...probe, initialDelaySeconds: 10 },
    readinessProbe: probe,
  };
}

const allow = (verbs: string[], apiGroups: string[], resources: string[], name?: string): V1PolicyRule => ({
  verbs,
  apiGroups,
  resources,
  ...(name && { resourceNames: [name] }),
});

const WATCH = ["list", "watch"];
const READ = ["get", ...WATCH];

const CORE = [""];
const NETWORKING = ["networking.k8s.io"];
const COORDINATION = ["coordination.k8s.io"];

const ELECTION = "ingress-controller-leader";

// Rules are compared in order. In this one, units that still run the Python charm find nothing to put back.

const CLUSTER_RULES = [
  allow(WATCH, CORE, ["configmaps", "endpoints", "nodes", "pods", "secrets", "namespaces"]),
  allow(WATCH, COORDINATION, ["leases"]),
  allow(["get"], CORE, ["nodes"]),
  allow(READ, CORE, ["services"]),
  allow(READ, NETWORKING, ["ingresses"]),
  allow(["create", "patch"], CORE, ["events"]),
  allow(["update"], NETWORKING, ["ingresses/status"]),
  allow(READ, NETWORKING, ["ingressclasses"]),
  allow([...WATCH, "get"], ["discovery.k8s.io"], ["endpointslices"]),
];

const NAMESPACE_RULES = [
  allow(["get"], CORE, ["namespaces"]),
  allow(READ, CORE, ["configmaps", "pods", "secrets", "endpoints"]),
  allow(READ, CORE, ["services"]),
  allow(READ, ["extensions", ...NETWORKING], ["ingresses"]),
  allow(["update"], ["extensions", ...NETWORKING], ["ingresses/status"]),
  allow(READ, NETWORKING, ["ingressclasses"]),
  allow(["get", "update"], CORE, ["configmaps"], ELECTION),
  allow(["create"], CORE, ["configmaps"]),
  allow(["create", "patch"], CORE, ["events"]),
  allow(["get", "update"], COORDINATION, ["leases"], ELECTION),
  allow(["create"], COORDINATION, ["leases"]),
];
