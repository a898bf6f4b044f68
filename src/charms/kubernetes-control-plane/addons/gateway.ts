/** The leader runs a gateway for each application that has a Node marked for one. */
import type { KubernetesObject } from "@kubernetes/client-node";
import { GATEWAY_LABEL, GATEWAY_POD_LABEL, type GatewayReport } from "../../../interfaces/kube-control/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { pathOf, RBAC } from "../../../kubernetes/objects.ts";
import { convergeApi, runApiServer } from "../api-server/server.ts";
import { gatewayMarks } from "../credentials/errands.ts";
import type { ControlPlane } from "../declarations.ts";
import { installGatewayApi } from "./gateway-api.ts";
import { DEFAULT_CLASS, GATEWAY_ROLES, gatewayObjects } from "./gateway-objects.ts";

const MANAGER = "juju-gateway";

/** It has to follow `distributeTokens`, which marks the Nodes. */
export async function runGateways(context: ControlPlane): Promise<void> {
  const { model, options, need } = context;
  if (!(await model.unit.isLeader())) return;
  const on = ["gateways", options["gateway-namespaces"], options["gateway-image"], options["gateway-api-source"]];
  const run = (api: KubeClient) => convergeGateways(context, api);
  await ((await need(gatewayMarks)).hasChanged ? run(await need(runApiServer)) : convergeApi(context, on, run));
}

async function convergeGateways(context: ControlPlane, api: KubeClient): Promise<void> {
  const { model, options, relations } = context;
  const nodeCounts = new Map<string, number>();
  for await (const { labels } of api.metadata("/api/v1/nodes", { labelSelector: GATEWAY_LABEL })) {
    const app = labels?.[GATEWAY_LABEL] ?? "";
    nodeCounts.set(app, (nodeCounts.get(app) ?? 0) + 1);
  }
  const hasGatewayApi = nodeCounts.size > 0 && (await installGatewayApi(context, api));
  if (nodeCounts.size > 0) for (const role of GATEWAY_ROLES) await api.ensure(role, MANAGER);

  const reports = new Map<string, GatewayReport>();
  for (const [app, nodes] of nodeCounts) {
    const namespaces = await namespacesOf(context, api, app);
    const [image, isDefaultClass] = [options["gateway-image"], !(await hasOtherDefaultClass(api, app))];
    for (const object of gatewayObjects(app).all({ image, namespaces, hasGatewayApi, isDefaultClass }))
      await api.ensure(object, MANAGER);
    await unbind(api, app, [gatewayObjects(app).namespace, ...namespaces]);
    const command = `juju config ${model.app.name} gateway-namespaces=${[...options["gateway-namespaces"], `${app}:default`]}`;
    reports.set(app, { namespaces, command, nodes });
  }
  for await (const { labels } of api.metadata(`/apis/${RBAC}/v1/clusterrolebindings`, {
    labelSelector: GATEWAY_POD_LABEL,
  })) {
    const app = labels?.[GATEWAY_POD_LABEL] ?? "";
    if (!nodeCounts.has(app)) await removeGateway(api, app);
  }
  await relations["kube-control"].publishGateways(reports);
}

/** Those that the operator has named, and that exist. */
async function namespacesOf({ options }: ControlPlane, api: KubeClient, app: string): Promise<string[]> {
  const namespaces: string[] = [];
  for (const [owner, name = ""] of options["gateway-namespaces"].map((entry) => entry.split(":"))) {
    const namespace = owner === app && (await api.get<KubernetesObject>(`/api/v1/namespaces/${name}`));
    if (namespace && !namespace.metadata?.deletionTimestamp) namespaces.push(name);
  }
  return namespaces.sort();
}

async function hasOtherDefaultClass(api: KubeClient, app: string): Promise<boolean> {
  const classes = await api.list<KubernetesObject>("/apis/networking.k8s.io/v1/ingressclasses");
  return classes.some(({ metadata }) => metadata?.name !== app && metadata?.annotations?.[DEFAULT_CLASS] === "true");
}

/** Takes its rights away in every namespace but these. */
async function unbind(api: KubeClient, app: string, kept: readonly string[]): Promise<void> {
  const query = { labelSelector: `${GATEWAY_POD_LABEL}=${app}` };
  for await (const { name, namespace = "" } of api.metadata(`/apis/${RBAC}/v1/rolebindings`, query))
    if (!kept.includes(namespace)) await api.delete(`/apis/${RBAC}/v1/namespaces/${namespace}/rolebindings/${name}`);
}

async function removeGateway(api: KubeClient, app: string): Promise<void> {
  await unbind(api, app, []);
  for (const object of gatewayObjects(app).removable) await api.delete(pathOf(object));
}
