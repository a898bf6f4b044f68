/** One worker application's Traefik. It may read Secrets only in the namespaces that it serves. */
import type { V1Container } from "@kubernetes/client-node";
import { GATEWAY_LABEL, GATEWAY_POD_LABEL, GATEWAY_PORTS } from "../../../interfaces/kube-control/index.ts";
import { allow, RBAC } from "../../../kubernetes/objects.ts";

export const GATEWAY_API = "gateway.networking.k8s.io";
export const DEFAULT_CLASS = "ingressclass.kubernetes.io/is-default-class";

const READ = ["get", "list", "watch"];
const ROUTES = ["gateways", "httproutes", "grpcroutes", "tlsroutes", "backendtlspolicies"];
const PING_PORT = 8082;
/** For as long, a pod that is told to stop fails its probe and goes on serving. */
const NOTICE = "5s";

export interface GatewaySettings {
  readonly image: string;
  readonly namespaces: readonly string[];
  /** Without Gateway API's kinds it serves only Ingresses. */
  readonly hasGatewayApi: boolean;
  readonly isDefaultClass: boolean;
}

/** What every application's gateway is bound to: the first across the cluster, and the second in each namespace that it serves. */
export const GATEWAY_ROLES = [
  clusterRole("juju-gateway-cluster", [
    allow(READ, [""], ["namespaces", "nodes"]),
    allow(READ, ["networking.k8s.io"], ["ingressclasses"]),
    allow(READ, [GATEWAY_API], ["gatewayclasses"]),
    allow(["update"], [GATEWAY_API], ["gatewayclasses/status"]),
  ]),
  clusterRole("juju-gateway-routes", [
    allow(READ, [""], ["configmaps", "secrets", "services"]),
    allow(READ, ["discovery.k8s.io"], ["endpointslices"]),
    allow(READ, ["networking.k8s.io"], ["ingresses"]),
    allow(READ, [GATEWAY_API], [...ROUTES, "referencegrants"]),
    allow(
      ["update"],
      [GATEWAY_API],
      ROUTES.map((kind) => `${kind}/status`),
    ),
  ]),
] as const;

function clusterRole(name: string, rules: readonly object[]) {
  return { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules };
}

/** Each object's identity. `all` gives the whole of each, in the order in which they can be made. */
export function gatewayObjects(app: string) {
  const [name, labels] = [`gateway-${app}`, { [GATEWAY_POD_LABEL]: app }];
  const object = (apiVersion: string, kind: string, metadata: { name: string; namespace?: string }) => ({
    apiVersion,
    kind,
    metadata: { ...metadata, labels },
  });
  const account = object("v1", "ServiceAccount", { name: "traefik", namespace: name });
  const binding = (kind: string, role: (typeof GATEWAY_ROLES)[number], namespace?: string) => ({
    ...object(`${RBAC}/v1`, kind, { name: `juju-${name}`, ...(namespace && { namespace }) }),
    roleRef: { apiGroup: RBAC, kind: role.kind, name: role.metadata.name },
    subjects: [{ kind: account.kind, name: account.metadata.name, namespace: name }],
  });
  const clusterBinding = binding("ClusterRoleBinding", GATEWAY_ROLES[0]);
  const daemonSet = object("apps/v1", "DaemonSet", { name: "traefik", namespace: name });
  const ingressClass = object("networking.k8s.io/v1", "IngressClass", { name: app });
  const gatewayClass = object(`${GATEWAY_API}/v1`, "GatewayClass", { name: app });

  function all(settings: GatewaySettings) {
    // Given none, Traefik would try to watch them all.
    const namespaces = [name, ...settings.namespaces];
    const pod = {
      serviceAccountName: account.metadata.name,
      nodeSelector: { [GATEWAY_LABEL]: app },
      tolerations: [{ operator: "Exists", effect: "NoSchedule" }],
      securityContext: {
        runAsNonRoot: true,
        runAsUser: 65532,
        runAsGroup: 65532,
        seccompProfile: { type: "RuntimeDefault" },
        // A Gateway's listeners have to name the very ports that Traefik listens on.
        sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "0" }],
      },
      containers: [container(app, namespaces, settings)],
    };
    const annotations = { [DEFAULT_CLASS]: `${settings.isDefaultClass}` };
    return [
      // Pod Security's other levels forbid host ports.
      {
        apiVersion: "v1",
        kind: "Namespace",
        metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
      },
      clusterBinding,
      account,
      ...namespaces.map((namespace) => binding("RoleBinding", GATEWAY_ROLES[1], namespace)),
      {
        ...ingressClass,
        metadata: { ...ingressClass.metadata, annotations },
        spec: { controller: "traefik.io/ingress-controller" },
      },
      ...(settings.hasGatewayApi
        ? [{ ...gatewayClass, spec: { controllerName: "traefik.io/gateway-controller" } }]
        : []),
      { ...daemonSet, spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } } },
    ];
  }
  /** The namespace stays, since people may have put things in it. The binding goes last: it is how a later hook finds the rest. */
  const removable = [daemonSet, gatewayClass, ingressClass, account, clusterBinding];
  return { namespace: name, all, removable };
}

function container(app: string, namespaces: readonly string[], settings: GatewaySettings): V1Container {
  const probe = { httpGet: { path: "/ping", port: PING_PORT }, periodSeconds: 5 };
  const forGatewayApi = [
    `--providers.kubernetesgateway.namespaces=${namespaces}`,
    `--providers.kubernetesgateway.labelselector=${GATEWAY_POD_LABEL}=${app}`,
  ];
  return {
    name: "traefik",
    image: settings.image,
    args: [
      "--global.checknewversion=false",
      "--global.sendanonymoususage=false",
      ...Object.entries(GATEWAY_PORTS).flatMap(([name, port]) => [
        `--entrypoints.${name}.address=:${port}`,
        `--entrypoints.${name}.asdefault=true`,
        `--entrypoints.${name}.transport.lifecycle.requestacceptgracetimeout=${NOTICE}`,
      ]),
      "--entrypoints.websecure.http.tls=true",
      `--entrypoints.ping.address=:${PING_PORT}`,
      "--ping.entrypoint=ping",
      `--providers.kubernetesingress.namespaces=${namespaces}`,
      `--providers.kubernetesingress.ingressclass=${app}`,
      "--providers.kubernetesingress.strictprefixmatching=true",
      ...(settings.hasGatewayApi ? forGatewayApi : []),
    ],
    ports: Object.entries(GATEWAY_PORTS).map(([name, port]) => ({ name, containerPort: port, hostPort: port })),
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    readinessProbe: probe,
    livenessProbe: { ...probe, failureThreshold: 12 },
  };
}
