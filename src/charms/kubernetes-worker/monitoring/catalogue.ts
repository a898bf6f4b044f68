import type { Catalogue } from "../../../interfaces/cos-agent/catalogue.ts";
import { nodeAlerts } from "../../../kubernetes/monitoring/node-alerts.ts";

/** The control plane's dashboards show the workers too. */
export const catalogue: Catalogue = { alerts: { node: nodeAlerts }, dashboards: [] };
