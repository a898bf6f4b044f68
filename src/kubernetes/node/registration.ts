import type { V1Node } from "@kubernetes/client-node";
import { waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { systemctl } from "../../machine/systemd.ts";
import type { KubeClient } from "../client.ts";
import { unitOf } from "../component.ts";
import { nameNode, nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";
import type { Labels } from "./syntax.ts";

const PATIENCE_MS = 30_000;
const ZONE = "topology.kubernetes.io/zone";

/** Lists the labels that came from the option. It is on the Node so that it lasts exactly as long as they do. */
const MANAGED_LABELS = "juju.is/managed-labels.v1";

/** Stops the step until this machine's Node exists. */
export async function awaitNode({ host, log, need }: NodeContext, api: KubeClient): Promise<V1Node> {
  const name = await need(nameNode);
  const find = () => poll(host.clock, PATIENCE_MS, () => api.get<V1Node>(nodePath(name)));
  const found = await find();
  if (found) return found;

  // A kubelet registers only as it starts, so it would never replace a Node that was deleted.
  log.warn(`Restarting the kubelet, since Node ${name} does not exist`);
  await systemctl(host, "restart", unitOf("kubelet"));
  const registered = await find();
  if (!registered) throw waiting(`Waiting for Node ${name} to register: see journalctl -u ${unitOf("kubelet")}`);
  return registered;
}

export async function ensureLabels(
  { model, options, need }: NodeContext,
  api: KubeClient,
  node: V1Node,
): Promise<void> {
  const { labels: current = {}, annotations = {} } = node.metadata ?? {};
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
  await api.patch(nodePath(await need(nameNode)), {
    metadata: { labels: Object.fromEntries(changes), annotations: { [MANAGED_LABELS]: managed || null } },
  });
}

const asLabelValue = (text: string) =>
  text
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 63)
    .replace(/^[_.-]+|[_.-]+$/g, "");
