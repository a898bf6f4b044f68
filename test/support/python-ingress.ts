/** The namespace and DaemonSet that the Python worker leaves for an application, with default options. */
export function pythonIngress(app: string, registry = "rocks.canonical.com:443/cdk") {
  const namespace = `ingress-nginx-${app}`;
  const own = { [`cdk-${app}-ingress`]: "true" };
  const selector = { "app.kubernetes.io/name": namespace, "app.kubernetes.io/part-of": namespace };
  const probe = {
    failureThreshold: 3,
    httpGet: { path: "/healthz", port: 10254, scheme: "HTTP" },
    periodSeconds: 10,
    successThreshold: 1,
    timeoutSeconds: 1,
  };
  const container = {
    name: `nginx-ingress-controller${app}`,
    image: `${registry}/ingress-nginx/controller:v1.11.5`,
    args: `/nginx-ingress-controller --configmap=$(POD_NAMESPACE)/nginx-configuration
      --tcp-services-configmap=$(POD_NAMESPACE)/tcp-services --udp-services-configmap=$(POD_NAMESPACE)/udp-services
      --annotations-prefix=nginx.ingress.kubernetes.io
      --enable-ssl-chain-completion=False --enable-ssl-passthrough=False`.split(/\s+/),
    securityContext: { capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] }, runAsUser: 101 },
    env: ["name", "namespace"].map((field) => ({
      name: `POD_${field.toUpperCase()}`,
      valueFrom: { fieldRef: { fieldPath: `metadata.${field}` } },
    })),
    ports: Object.entries({ http: 80, https: 443 }).map(([name, containerPort]) => ({ name, containerPort })),
    livenessProbe: { ...probe, initialDelaySeconds: 10 },
    readinessProbe: probe,
  };
  const labels = {
    ...selector,
    ...own,
    "juju-application": `nginx-ingress-${app}`,
    "cdk-restart-on-ca-change": "true",
  };
  return {
    namespace: { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels: own } },
    daemonSet: {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: `nginx-ingress-controller-${app}`, namespace, labels },
      spec: {
        selector: { matchLabels: selector },
        template: {
          metadata: {
            labels: selector,
            annotations: { "prometheus.io/port": "10254", "prometheus.io/scrape": "true" },
          },
          spec: {
            serviceAccountName: `nginx-ingress-serviceaccount-${app}`,
            nodeSelector: { "juju-application": app },
            terminationGracePeriodSeconds: 60,
            hostNetwork: true,
            containers: [container],
          },
        },
      },
    },
  };
}
