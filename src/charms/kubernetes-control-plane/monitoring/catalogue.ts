import type { Catalogue } from "../../../interfaces/cos-agent/catalogue.ts";
import { nodeAlerts } from "../../../kubernetes/monitoring/node-alerts.ts";
import { controlPlaneAlerts, controlPlaneDashboards } from "./daemons.ts";
import { nodeDashboards } from "./nodes.ts";
import { objectAlerts } from "./object-alerts.ts";
import { workloadDashboards } from "./workloads.ts";

export const catalogue: Catalogue = {
  alerts: { control_plane: controlPlaneAlerts, node: nodeAlerts, objects: objectAlerts },
  dashboards: [...controlPlaneDashboards, ...nodeDashboards, ...workloadDashboards],
};
