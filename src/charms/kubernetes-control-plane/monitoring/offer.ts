import type { ScrapeJob } from "../../../interfaces/cos-agent/index.ts";
import { daemonJob, nodeJobs, type Scraper } from "../../../kubernetes/monitoring/jobs.ts";
import { PORTS } from "../../../kubernetes/paths.ts";
import { recallFromApi } from "../api-server/server.ts";
import { API_PORT, LOCAL_API } from "../cluster/addresses.ts";
import { nameNode } from "../cluster/cloud.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { grantScraping, STATE_METRICS } from "./rights.ts";

const SERVICES = "/api/v1/namespaces/kube-system/services";

export async function offerMonitoring(context: ControlPlane): Promise<void> {
  const { relations, need, want } = context;
  await want(grantScraping);
  if (!(await relations["cos-agent"].isRelated())) return;

  const scraper = {
    cluster: (await need(keepClusterSecret)).name,
    node: await need(nameNode),
    token: (await need(obtainOwnAccess)).monitor.token,
  };
  const jobs = [
    daemonJob("apiserver", API_PORT, scraper),
    daemonJob("kube-scheduler", PORTS["kube-scheduler"], scraper),
    daemonJob("kube-controller-manager", PORTS["kube-controller-manager"], scraper),
    ...nodeJobs(scraper),
    ...((await scrapesStateMetrics(context)) ? [stateMetricsJob(scraper)] : []),
  ];
  await relations["cos-agent"].publish(jobs, () => import("./catalogue.ts"));
}

/** It describes the whole cluster, so one unit scrapes it. An operator may run their own in place of the add-on. */
async function scrapesStateMetrics(context: ControlPlane): Promise<boolean> {
  if (!(await context.model.unit.isLeader())) return false;
  if (context.options["enable-metrics"]) return true;
  const path = `${SERVICES}/${STATE_METRICS.service}`;
  const { exists } = await recallFromApi(context, [path], async (api) => ({ exists: Boolean(await api.get(path)) }));
  return exists;
}

/** Its series have `node` labels of their own. */
function stateMetricsJob({ cluster, token }: Scraper): ScrapeJob {
  const { service, port } = STATE_METRICS;
  return {
    name: service,
    target: LOCAL_API,
    path: `${SERVICES}/${service}:${port}/proxy/metrics`,
    token,
    labels: { job: service, instance: service, cluster },
  };
}
