/** Alerts and dashboards for the API server, the controller manager and the scheduler. */
import {
  type Alert,
  type Dashboard,
  graph,
  of,
  p99,
  rate,
  stat,
  sum,
} from "../../../interfaces/cos-agent/catalogue.ts";
import { allDown } from "../../../kubernetes/monitoring/node-alerts.ts";

const API = 'job="apiserver"';
const CONTROLLERS = 'job=~"kube-controller-manager|kube-scheduler"';
const MANAGER = 'job="kube-controller-manager"';

const requests = (by: string, ...matchers: string[]) => rate(of("apiserver_request_total", API, ...matchers), by);
const failedShare = (by: string) => `${requests(by, 'code=~"5.."')} / ${requests(by)}`;
/** Watches, logs and shells last as long as their clients like. */
const SHORT_REQUESTS = ['verb!~"WATCH|CONNECT"', 'subresource!~"log|proxy"'];
const latency = (by: string) => p99(of("apiserver_request_duration_seconds_bucket", API, ...SHORT_REQUESTS), by);
const etcdLatency = (by: string) => p99(of("etcd_request_duration_seconds_bucket", API), by);

export const controlPlaneAlerts: readonly Alert[] = [
  allDown("KubeAPIDown", "apiserver"),
  allDown("KubeControllerManagerDown", "kube-controller-manager"),
  allDown("KubeSchedulerDown", "kube-scheduler"),
  {
    name: "KubeAPIErrorsHigh",
    severity: "critical",
    when: `${failedShare("cluster")} > 0.05`,
    for: "10m",
    summary: "Over 5% of the API requests of <cluster> end in a server error.",
  },
  {
    name: "KubeAPIThrottling",
    severity: "warning",
    when: `${requests("cluster,node", 'code="429"')} / ${requests("cluster,node")} > 0.05`,
    for: "10m",
    summary: "The API server on <node> turns away over 5% of its requests as too many.",
  },
  {
    name: "KubeAPILatencyHigh",
    severity: "warning",
    when: `${latency("cluster,verb")} > 5`,
    for: "15m",
    summary: "The slowest 1% of <verb> requests in <cluster> take over 5 seconds.",
  },
  {
    name: "KubeAPIEtcdLatencyHigh",
    severity: "warning",
    when: `${etcdLatency("cluster,node")} > 1`,
    for: "15m",
    summary: "etcd takes over a second for the slowest 1% of the requests from <node>.",
  },
  {
    name: "KubeAggregatedAPIDown",
    severity: "warning",
    when: `max by (cluster,name) (${of("aggregator_unavailable_apiservice", API)}) == 1`,
    for: "15m",
    summary: "The APIService <name> is unavailable.",
  },
  {
    name: "KubeLeaderMissing",
    severity: "critical",
    when: `max by (cluster,job) (${of("leader_election_master_status", CONTROLLERS)}) == 0`,
    for: "10m",
    summary: "No <job> of <cluster> holds the lease, so none does any work.",
  },
];

const footprint = (job: string) => [
  graph("CPU cores", "short", { "<job> <node>": rate(of("process_cpu_seconds_total", job), "job,node") }),
  graph("Memory", "bytes", { "<job> <node>": of("process_resident_memory_bytes", job) }),
];

export const controlPlaneDashboards: readonly Dashboard[] = [
  {
    title: "Kubernetes: API server",
    filters: { labels: ["cluster", "node"], from: of("up", API) },
    rows: [
      [
        stat("Servers up", "short", sum(of("up", API))),
        stat("Requests", "reqps", requests("")),
        stat("Server errors", "percentunit", `${failedShare("")} or 0 * ${requests("")}`),
        stat("Open watches", "short", sum(of("apiserver_longrunning_requests", API, 'verb="WATCH"'))),
      ],
      [
        graph("Requests by status", "reqps", { "<code>": requests("code") }),
        graph("Busiest resources", "reqps", { "<verb> <resource>": `topk(10, ${requests("verb,resource")})` }),
      ],
      [
        graph("Latency, 99th percentile", "s", { "<verb>": latency("verb") }),
        graph("etcd latency, 99th percentile", "s", { "<operation>": etcdLatency("operation") }),
      ],
      [
        graph("Requests in flight", "short", {
          "<node> <request_kind>": of("apiserver_current_inflight_requests", API),
        }),
        graph("Authentication", "ops", { "<result>": rate(of("authentication_attempts", API), "result") }),
      ],
      footprint(API),
    ],
  },
  {
    title: "Kubernetes: Controllers and scheduler",
    filters: { labels: ["cluster", "node"], from: of("up", CONTROLLERS) },
    rows: [
      [
        stat("Controller managers up", "short", sum(of("up", MANAGER))),
        stat("Schedulers up", "short", sum(of("up", 'job="kube-scheduler"'))),
        stat("Pods waiting for a node", "short", sum(of("scheduler_pending_pods"))),
      ],
      [
        graph("Scheduling attempts", "ops", { "<result>": rate(of("scheduler_schedule_attempts_total"), "result") }),
        graph("Scheduling latency, 99th percentile", "s", {
          "<result>": p99(of("scheduler_scheduling_attempt_duration_seconds_bucket"), "result"),
        }),
      ],
      [
        graph("Deepest work queues", "short", { "<name>": `topk(10, ${sum(of("workqueue_depth", MANAGER), "name")})` }),
        graph("Most retried work", "ops", {
          "<name>": `topk(10, ${rate(of("workqueue_retries_total", MANAGER), "name")})`,
        }),
      ],
      [
        graph("Holder of the lease", "short", { "<job> <node>": of("leader_election_master_status", CONTROLLERS) }),
        graph("API requests", "reqps", {
          "<job> <code>": rate(of("rest_client_requests_total", CONTROLLERS), "job,code"),
        }),
      ],
      footprint(CONTROLLERS),
    ],
  },
];
