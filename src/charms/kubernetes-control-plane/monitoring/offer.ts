import type { V1PolicyRule } from "@kubernetes/client-node";
import type { ScrapeJob } from "../../../interfaces/cos-agent/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { daemonJobs, nodeJobs, type Scraper } from "../../../kubernetes/monitoring/jobs.ts";
import { MONITORS_GROUP, monitorOfNode, nodeOfUser } from "../../../kubernetes/node/name.ts";
import { allow, clusterRoleBinding, RBAC } from "../../../kubernetes/objects.ts";
import { convergeApi, observeApi } from "../api-server/server.ts";
import { LOCAL_API, nameNode } from "../cluster/addresses.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import { CONTROLLERS, servingAt } from "../controllers.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";

const SERVICES = "/api/v1/namespaces/kube-system/services";

const STATE_METRICS = { service: "kube-state-metrics", port: 8080 };

const role = (name: string, ...rules: V1PolicyRule[]) => ({
  apiVersion: `${RBAC}/v1`,
  kind: "ClusterRole",
  metadata: { name },
  rules,
});

const CLUSTER_MONITORS = "juju-control-plane-monitors";

/** Every node holds a token of this group, so only the control plane's own get past the kubelets' metrics. */
const scrapingRights = (controlPlanes: readonly string[]) => [
  role(CLUSTER_MONITORS, allow(["get"], [""], ["services/proxy"], `${STATE_METRICS.service}:${STATE_METRICS.port}`), {
    verbs: ["get"],
    nonResourceURLs: ["/metrics"],
  }),
  clusterRoleBinding(
    CLUSTER_MONITORS,
    CLUSTER_MONITORS,
    ...controlPlanes.map((node) => ({ kind: "User", name: monitorOfNode(node) })),
  ),
  role(MONITORS_GROUP, allow(["get"], [""], ["nodes/metrics"])),
  clusterRoleBinding(MONITORS_GROUP, MONITORS_GROUP, { kind: "Group", name: MONITORS_GROUP }),
];

export async function offerMonitoring(context: ControlPlane): Promise<void> {
  const { host, relations, need, want } = context;
  await want(grantScraping);
  if (!(await relations["cos-agent"].isRelated())) return;

  const scraper = {
    cluster: (await need(keepClusterSecret)).name,
    node: await need(nameNode),
    credentials: (await need(obtainOwnAccess)).monitor,
  };
  const jobs = [
    ...daemonJobs("apiserver", LOCAL_API, scraper),
    ...CONTROLLERS.flatMap((name) =>
      daemonJobs(
        name,
        servingAt(name, (flag) => configuredFlag(host, name, flag)),
        scraper,
      ),
    ),
    ...nodeJobs(host, scraper),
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
function stateMetricsJob({ cluster, credentials }: Scraper): ScrapeJob {
  const { service, port } = STATE_METRICS;
  const path = `${SERVICES}/${service}:${port}/proxy/metrics`;
  return { name: service, target: LOCAL_API, path, credentials, labels: { job: service, instance: service, cluster } };
}

/** Workers may be monitored while the control plane is not, and `tokens` is the only sign of that. */
async function grantScraping(context: ControlPlane): Promise<void> {
  const { model, relations } = context;
  if (!(await model.unit.isLeader())) return;
  if (!(await relations["cos-agent"].isRelated()) && (await model.relations("tokens")).length === 0) return;
  const nodes = (await relations.peer.everyone())
    .flatMap(({ data }) => nodeOfUser(data["kubelet-user"] ?? "") ?? [])
    .sort();
  await convergeApi(context, [MONITORS_GROUP, nodes], async (api) => {
    for (const object of scrapingRights(nodes)) await api.ensure(object, "juju-monitoring");
  });
}
