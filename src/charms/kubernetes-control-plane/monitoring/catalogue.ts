import type { Catalogue } from "../../../interfaces/cos-agent/catalogue.ts";
import { type Alert, of } from "../../../interfaces/cos-agent/catalogue.ts";
import { nodeAlerts } from "../../../kubernetes/monitoring/node-alerts.ts";
import { controlPlaneAlerts, controlPlaneDashboards } from "./daemons.ts";
import { nodeDashboards, workloadDashboards } from "./dashboards.ts";

/** Without `juju_unit`, a change of leader restarts no alert. Without `type`, a quota's use matches its limit. */
const latest = (series: string) => `max without (juju_unit,type) (${series})`;
const value = (metric: string, ...matchers: string[]) => latest(of(`kube_${metric}`, ...matchers));

const warning = (name: string, when: string, summary: string): Alert => ({
  name,
  severity: "warning",
  when,
  for: "15m",
  summary,
});

const waitingFor = (reason: string) =>
  latest(`max_over_time(${of("kube_pod_container_status_waiting_reason", `reason=~"${reason}"`)}[5m])`);

/** On what kube-state-metrics says of the cluster's objects. They use only metrics that it calls stable. */
const objectAlerts: readonly Alert[] = [
  warning(
    "KubeNodeNotReady",
    `${value("node_status_condition", 'condition="Ready"', 'status="true"')} == 0`,
    "Node <node> is not Ready.",
  ),
  warning(
    "KubeNodePressure",
    `${value("node_status_condition", 'condition=~".+Pressure"', 'status="true"')} == 1`,
    "Node <node> reports <condition>.",
  ),
  warning(
    "KubePodCrashLooping",
    `${waitingFor("CrashLoopBackOff")} > 0`,
    "Container <container> of <namespace>/<pod> keeps crashing.",
  ),
  warning(
    "KubeContainerWaiting",
    `${waitingFor("ImagePullBackOff|InvalidImageName|CreateContainer.*Error")} > 0`,
    "Container <container> of <namespace>/<pod> cannot start: <reason>.",
  ),
  warning(
    "KubePodNotReady",
    `${value("pod_status_phase", 'phase=~"Pending|Unknown"')} == 1`,
    "Pod <namespace>/<pod> stays <phase>.",
  ),
  warning(
    "KubeDeploymentReplicasMismatch",
    `${value("deployment_status_replicas_available")} < ${value("deployment_spec_replicas")}`,
    "Deployment <namespace>/<deployment> lacks replicas.",
  ),
  warning(
    "KubeDeploymentRolloutStuck",
    `${value("deployment_status_condition", 'condition="Progressing"', 'status="false"')} == 1`,
    "The rollout of <namespace>/<deployment> has passed its deadline.",
  ),
  warning(
    "KubeStatefulSetReplicasMismatch",
    `${value("statefulset_status_replicas_ready")} < ${value("statefulset_replicas")}`,
    "StatefulSet <namespace>/<statefulset> lacks replicas.",
  ),
  warning(
    "KubeDaemonSetRolloutStuck",
    `${value("daemonset_status_number_unavailable")} > 0 and ${latest(`changes(${of("kube_daemonset_status_updated_number_scheduled")}[10m])`)} == 0`,
    "DaemonSet <namespace>/<daemonset> lacks pods, and is not rolling out.",
  ),
  warning("KubeJobFailed", `${value("job_failed", 'condition="true"')} == 1`, "Job <namespace>/<job_name> has failed."),
  warning(
    "KubeHpaMaxedOut",
    `${value("horizontalpodautoscaler_status_current_replicas")} >= ${value("horizontalpodautoscaler_spec_max_replicas")} > ${value("horizontalpodautoscaler_spec_min_replicas")}`,
    "Autoscaler <namespace>/<horizontalpodautoscaler> can add no more replicas.",
  ),
  warning(
    "KubePdbNotEnoughHealthyPods",
    `${value("poddisruptionbudget_status_current_healthy")} < ${value("poddisruptionbudget_status_desired_healthy")}`,
    "Fewer pods are healthy than <namespace>/<poddisruptionbudget> asks for, so drains will hang.",
  ),
  warning(
    "KubeQuotaAlmostFull",
    `${value("resourcequota", 'type="used"')} / (${value("resourcequota", 'type="hard"')} > 0) > 0.9`,
    "Namespace <namespace> has used over 90% of its quota of <resource>.",
  ),
  {
    name: "KubePersistentVolumeErrors",
    severity: "critical",
    when: `${value("persistentvolume_status_phase", 'phase=~"Failed|Pending"')} == 1`,
    for: "5m",
    summary: "Volume <persistentvolume> stays <phase>.",
  },
];

export const catalogue: Catalogue = {
  alerts: { control_plane: controlPlaneAlerts, node: nodeAlerts, objects: objectAlerts },
  dashboards: [...controlPlaneDashboards, ...nodeDashboards, ...workloadDashboards],
};
