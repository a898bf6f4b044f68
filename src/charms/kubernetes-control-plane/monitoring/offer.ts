import { isDeepStrictEqual } from "node:util";
import type { V1ClusterRole, V1ClusterRoleBinding } from "@kubernetes/client-node";
import type { ScrapeJob } from "../../../interfaces/cos-agent/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { daemonJob, nodeJobs, type Scraper } from "../../../kubernetes/monitoring/jobs.ts";
import { MONITORS_GROUP } from "../../../kubernetes/node/name.ts";
import { API_GROUP } from "../api-server/bootstrap.ts";
import { convergeApi, observeApi } from "../api-server/server.ts";
import { LOCAL_API } from "../cluster/addresses.ts";
import { nameNode } from "../cluster/cloud.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import { CONTROLLERS, servingAt } from "../controllers.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { API_PORT } from "../paths.ts";

const SERVICES = "/api/v1/namespaces/kube-system/services";

const STATE_METRICS = { service: "kube-state-metrics", port: 8080 };

const NAME = MONITORS_GROUP;

const ROLE: V1ClusterRole = {
  kind: "ClusterRole",
  rules: [
    { verbs: ["get"], apiGroups: [""], resources: ["nodes/metrics"] },
    // Every node holds such a token, so it reaches no other Service.
    {
      verbs: ["get"],
      apiGroups: [""],
      resources: ["services/proxy"],
      resourceNames: [`${STATE_METRICS.service}:${STATE_METRICS.port}`],
    },
    { verbs: ["get"], nonResourceURLs: ["/metrics"] },
  ],
};

const BINDING: V1ClusterRoleBinding = {
  kind: "ClusterRoleBinding",
  roleRef: { apiGroup: API_GROUP, kind: "ClusterRole", name: NAME },
  subjects: [{ apiGroup: API_GROUP, kind: "Group", name: MONITORS_GROUP }],
};

export async function offerMonitoring(context: ControlPlane): Promise<void> {
  const { host, relations, need, want } = context;
  await want(grantScraping);
  if (!(await relations["cos-agent"].isRelated())) return;

  const scraper = {
    cluster: (await need(keepClusterSecret)).name,
    node: await need(nameNode),
    token: (await need(obtainOwnAccess)).monitor.token,
  };
  const jobs = [
    daemonJob("apiserver", API_PORT, scraper),
    ...CONTROLLERS.flatMap((name) => {
      const target = servingAt(name, (flag) => configuredFlag(host, name, flag));
      return target ? { ...daemonJob(name, target.port, scraper), target } : [];
    }),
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
  const { exists } = await observeApi(context, [path], async (api) => ({ exists: Boolean(await api.get(path)) }));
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

/** Workers may be monitored while the control plane is not, and `tokens` is the only sign of that. */
async function grantScraping(context: ControlPlane): Promise<void> {
  const { model, relations } = context;
  if (!(await model.unit.isLeader())) return;
  if (!(await relations["cos-agent"].isRelated()) && (await model.relations("tokens")).length === 0) return;
  await convergeApi(context, [NAME], ensureRights);
}

async function ensureRights(api: KubeClient): Promise<void> {
  for (const { kind, ...content } of [ROLE, BINDING]) {
    const path = `/apis/${API_GROUP}/v1/${kind?.toLowerCase()}s/${NAME}`;
    const stored = await api.get<object>(path);
    if (isDeepStrictEqual(stored, { ...stored, ...content })) continue;
    await api.apply(
      path,
      { apiVersion: `${API_GROUP}/v1`, kind, metadata: { name: NAME }, ...content },
      "juju-monitoring",
    );
  }
}
