import { type Dashboard, graph, of, p99, rate, stat, sum } from "../../../interfaces/cos-agent/catalogue.ts";
import { requestsFor } from "./workloads.ts";

const KUBELET = ['job="kubelet"', 'metrics_path="/metrics"'];
const PROXY = 'job="kube-proxy"';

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
