import { type Alert, of, p99, rate } from "../../interfaces/cos-agent/catalogue.ts";

const volume = (measure: string) => of(`kubelet_volume_stats_${measure}`);
const clientRequests = (...matchers: string[]) =>
  rate(of("rest_client_requests_total", ...matchers), "cluster,job,node");

/** Fires when no unit of the application has the daemon up, or none reports at all. */
export const allDown = (name: string, job: string): Alert => ({
  name,
  severity: "critical",
  when: `absent(${of("up", `job="${job}"`)} == 1)`,
  for: "10m",
  summary: `No unit of the application has ${job} up.`,
});

/** COS confines a rule to the series of the application that sends it, so every charm that runs a node sends these. */
export const nodeAlerts: readonly Alert[] = [
  {
    name: "TargetDown",
    severity: "warning",
    when: `min by (cluster,job,instance) (${of("up", 'cluster!=""')}) == 0`,
    for: "10m",
    summary: "<job> on <instance> cannot be scraped.",
  },
  allDown("KubeletDown", "kubelet"),
  allDown("KubeProxyDown", "kube-proxy"),
  {
    name: "KubeClientErrors",
    severity: "warning",
    when: `${clientRequests('code=~"5..|401|<error>"')} / ${clientRequests()} > 0.05`,
    for: "15m",
    summary: "Over 5% of the API requests of <job> on <node> fail.",
  },
  {
    name: "KubeletPlegDurationHigh",
    severity: "warning",
    when: `${p99(of("kubelet_pleg_relist_duration_seconds_bucket"), "cluster,node")} > 5`,
    for: "10m",
    summary: "The container runtime on <node> takes over 5 seconds to list its containers.",
  },
  {
    name: "KubeletPodStartUpLatencyHigh",
    severity: "warning",
    when: `${p99(of("kubelet_pod_start_duration_seconds_bucket"), "cluster,node")} > 120`,
    for: "15m",
    summary: "Pods on <node> take over two minutes to start.",
  },
  {
    name: "KubePersistentVolumeFillingUp",
    severity: "critical",
    when: `${volume("available_bytes")} / ${volume("capacity_bytes")} < 0.05 and ${volume("used_bytes")} > 0`,
    for: "5m",
    summary: "The volume of <namespace>/<persistentvolumeclaim> has under 5% of its space left.",
  },
  {
    name: "KubePersistentVolumeInodesFillingUp",
    severity: "critical",
    when: `${volume("inodes_used")} / (${volume("inodes")} > 0) > 0.95`,
    for: "5m",
    summary: "The volume of <namespace>/<persistentvolumeclaim> has under 5% of its inodes left.",
  },
];
