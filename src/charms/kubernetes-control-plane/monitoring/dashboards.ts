/** Dashboards for nodes, and for what runs on them. */
import {
  type Dashboard,
  graph,
  of,
  type Panel,
  p99,
  rate,
  stat,
  sum,
} from "../../../interfaces/cos-agent/catalogue.ts";

const KUBELET = ['job="kubelet"', 'metrics_path="/metrics"'];
const PROXY = 'job="kube-proxy"';

/** A pod that has ended is still reported, though it holds nothing. Phases have no `node`, so only the cluster applies. */
const ENDED = 'kube_pod_status_phase{cluster=~"$cluster",phase=~"Succeeded|Failed"} == 1';

const requestsFor = (resource: string): string =>
  `${of("kube_pod_container_resource_requests", `resource="${resource}"`)} unless on (namespace,pod) ${ENDED}`;

const byNode = (expression: string) => sum(expression, "node");
const shareRequested = (resource: string) =>
  `${byNode(requestsFor(resource))} / ${byNode(of("kube_node_status_allocatable", `resource="${resource}"`))}`;

export const nodeDashboards: readonly Dashboard[] = [
  {
    title: "Kubernetes: Nodes",
    filters: { labels: ["cluster", "node"], from: of("up", ...KUBELET) },
    rows: [
      [
        stat("Ready", "short", sum(of("kube_node_status_condition", 'condition="Ready"', 'status="true"'))),
        stat("Cordoned", "short", sum(of("kube_node_spec_unschedulable"))),
        stat("Kubelets up", "short", sum(of("up", ...KUBELET))),
        stat("Proxies up", "short", sum(of("up", PROXY))),
      ],
      [
        graph("CPU in use", "percentunit", {
          "<node>": `${rate(of("node_cpu_usage_seconds_total"), "node")} / ${byNode(of("machine_cpu_cores"))}`,
        }),
        graph("Memory in use", "percentunit", {
          "<node>": `${byNode(of("node_memory_working_set_bytes"))} / ${byNode(of("machine_memory_bytes"))}`,
        }),
      ],
      [
        graph("CPU requested", "percentunit", { "<node>": shareRequested("cpu") }),
        graph("Memory requested", "percentunit", { "<node>": shareRequested("memory") }),
      ],
      [
        graph("Running pods", "short", { "<node>": of("kubelet_running_pods") }),
        graph("Pod start, 99th percentile", "s", {
          "<node>": p99(of("kubelet_pod_start_duration_seconds_bucket"), "node"),
        }),
      ],
      [
        graph("Container runtime calls", "ops", {
          "<operation_type>": rate(of("kubelet_runtime_operations_total"), "operation_type"),
        }),
        graph("Listing containers, 99th percentile", "s", {
          "<node>": p99(of("kubelet_pleg_relist_duration_seconds_bucket"), "node"),
        }),
      ],
      [
        graph("kube-proxy: syncs", "ops", {
          "<node>": rate(of("kubeproxy_sync_proxy_rules_duration_seconds_count"), "node"),
        }),
        graph("kube-proxy: sync time, 99th percentile", "s", {
          "<node>": p99(of("kubeproxy_sync_proxy_rules_duration_seconds_bucket"), "node"),
        }),
      ],
    ],
  },
];

/** The kubelet reports some of these on two paths, and cAdvisor adds a series for each pod as a whole. */
const CADVISOR = 'metrics_path="/metrics/cadvisor"';
const CONTAINERS = [CADVISOR, 'container!=""'];

const volume = (measure: string) =>
  `max by (namespace,persistentvolumeclaim) (${of(`kubelet_volume_stats_${measure}`)})`;

/** The same figures for the busiest namespaces, or for the busiest pods. */
function usageBy(label: string): Panel[][] {
  const top = (expression: string) => ({ [`<${label}>`]: `topk(15, ${expression})` });
  const requested = (resource: string) => top(sum(requestsFor(resource), label));
  const periods = (kind: string) => rate(of(`container_cpu_cfs_${kind}_total`, ...CONTAINERS), label);
  const traffic = (way: string) => top(rate(of(`container_network_${way}_bytes_total`, CADVISOR, 'pod!=""'), label));
  return [
    [
      graph("CPU cores in use", "short", top(rate(of("container_cpu_usage_seconds_total", ...CONTAINERS), label))),
      graph("CPU cores requested", "short", requested("cpu")),
      graph("CPU throttled", "percentunit", top(`${periods("throttled_periods")} / ${periods("periods")}`)),
    ],
    [
      graph("Memory in use", "bytes", top(sum(of("container_memory_working_set_bytes", ...CONTAINERS), label))),
      graph("Memory requested", "bytes", requested("memory")),
    ],
    [graph("Received", "Bps", traffic("receive")), graph("Sent", "Bps", traffic("transmit"))],
    [
      graph(
        "Restarts in the last hour",
        "short",
        top(sum(`increase(${of("kube_pod_container_status_restarts_total")}[1h])`, label)),
      ),
      graph("Failed probes", "ops", top(rate(of("prober_probe_total", 'result="failed"'), label))),
    ],
  ];
}

const podsThatAre = (phase: string) =>
  stat(`${phase} pods`, "short", sum(of("kube_pod_status_phase", `phase="${phase}"`)));
const pods = ["Running", "Pending", "Failed"].map(podsThatAre);

/** From the kubelets, so the drop-downs work without kube-state-metrics. */
const from = of("pod_memory_working_set_bytes");

export const workloadDashboards: readonly Dashboard[] = [
  {
    title: "Kubernetes: Namespaces",
    filters: { labels: ["cluster", "namespace"], from },
    rows: [pods, ...usageBy("namespace")],
  },
  {
    title: "Kubernetes: Pods",
    filters: { labels: ["cluster", "namespace", "pod"], from },
    rows: [pods, ...usageBy("pod")],
  },
  {
    title: "Kubernetes: Workloads and volumes",
    filters: { labels: ["cluster", "namespace"], from },
    rows: [
      [
        graph("Deployments: missing replicas", "short", {
          "<namespace>/<deployment>": `${of("kube_deployment_status_replicas_unavailable")} > 0`,
        }),
        graph("StatefulSets: missing replicas", "short", {
          "<namespace>/<statefulset>": `${of("kube_statefulset_replicas")} - ${of("kube_statefulset_status_replicas_ready")} > 0`,
        }),
        graph("DaemonSets: missing pods", "short", {
          "<namespace>/<daemonset>": `${of("kube_daemonset_status_number_unavailable")} > 0`,
        }),
      ],
      [
        graph("Volume space in use", "percentunit", {
          "<namespace>/<persistentvolumeclaim>": `${volume("used_bytes")} / ${volume("capacity_bytes")}`,
        }),
        graph("Volume inodes in use", "percentunit", {
          "<namespace>/<persistentvolumeclaim>": `${volume("inodes_used")} / ${volume("inodes")}`,
        }),
      ],
    ],
  },
];
