import type { V1Node } from "@kubernetes/client-node";
import { waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { systemctl } from "../../machine/systemd.ts";
import type { KubeClient } from "../client.ts";
import { unitOf, untilRestart } from "../component.ts";
import { nameNode, nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";
import type { Labels } from "./syntax.ts";

const KUBELET = unitOf("kubelet");
const PATIENCE_MS = 30_000;
const ZONE = "topology.kubernetes.io/zone";

/** Lists the labels that came from the option. It is on the Node so that it lasts exactly as long as they do. */
const MANAGED_LABELS = "juju.is/managed-labels.v1";

/** Stops the step until this machine's Node exists. */
export async function awaitNode(context: NodeContext, api: KubeClient): Promise<void> {
  const { host, log, need } = context;
  const name = await need(nameNode);
  const exists = async () => (await api.get(nodePath(name))) !== undefined;
  const find = () => poll(host.clock, PATIENCE_MS, () => untilRestart(context, KUBELET, ["node", name], exists));
  if (await find()) return;

  // A kubelet registers only as it starts, so it would never replace a Node that was deleted.
  log.warn(`Restarting the kubelet, since Node ${name} does not exist`);
  await systemctl(host, "restart", KUBELET);
  if (!(await find())) throw waiting(`Waiting for Node ${name} to register: see journalctl -u ${KUBELET}`);
}

export function ensureLabels(context: NodeContext, api: KubeClient): Promise<void> {
  const inputs = ["labels", context.options.labels, context.model.availabilityZone];
  return untilRestart(context, KUBELET, inputs, () => applyLabels(context, api));
}

async function applyLabels({ model, options, need }: NodeContext, api: KubeClient): Promise<void> {
  const path = nodePath(await need(nameNode));
  const node = await api.get<V1Node>(path);
  const { labels: current = {}, annotations = {} } = node?.metadata ?? {};
  const managedBefore = annotations[MANAGED_LABELS] ?? "";
  const managed = Object.keys(options.labels).sort().join(",");
  const wanted: Labels = {
    ...Object.fromEntries(managedBefore.split(",").map((key) => [key, null])),
    // A cloud provider that sets the zone knows better.
    ...(model.availabilityZone && !current[ZONE] && { [ZONE]: asLabelValue(model.availabilityZone) }),
    ...options.labels,
    "juju-application": asLabelValue(model.app.name),
    "juju-charm": model.charmName,
  };
  const changes = Object.entries(wanted).filter(([key, value]) => value !== (current[key] ?? null));
  if (changes.length === 0 && managed === managedBefore) return;
  await api.patch(path, {
    metadata: { labels: Object.fromEntries(changes), annotations: { [MANAGED_LABELS]: managed || null } },
  });
}

const asLabelValue = (text: string) =>
  text
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 63)
    .replace(/^[_.-]+|[_.-]+$/g, "");
