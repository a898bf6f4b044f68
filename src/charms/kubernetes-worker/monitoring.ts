import { blocked } from "../../juju/index.ts";
import { nodeJobs } from "../../kubernetes/monitoring/jobs.ts";
import { nameNode, obtainCertificates, obtainMonitoringToken, requestCredentials } from "./credentials.ts";
import type { Worker } from "./declarations.ts";

export async function offerMonitoring({ host, model, relations, need }: Worker): Promise<void> {
  if (!(await relations["cos-agent"].isRelated())) return;
  const token = await need(obtainMonitoringToken);
  if (!token) {
    const mend = `juju integrate ${model.app.name}:tokens ${await model.appOn("kube-control")}`;
    throw blocked("Missing tokens relation, which cos-agent needs", { code: "missing-relation", mend });
  }
  const credentials = { ca: (await need(obtainCertificates)).ca, token };
  const scraper = { cluster: (await need(requestCredentials)).facts.name, node: await need(nameNode), credentials };
  await relations["cos-agent"].publish(nodeJobs(host, scraper), loadCatalogue);
}

/** The control plane's dashboards show the workers too. */
async function loadCatalogue() {
  const { nodeAlerts } = await import("../../kubernetes/monitoring/node-alerts.ts");
  return { catalogue: { alerts: { node: nodeAlerts }, dashboards: [] } };
}
