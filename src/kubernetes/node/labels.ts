import type { V1Node } from "@kubernetes/client-node";
import { converge } from "../../juju/index.ts";
import { inheritedLabels } from "../adopt/node.ts";
import type { KubeClient } from "../client.ts";
import { cloudOf } from "../cloud.ts";
import { KUBELET } from "../component.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";
import type { Labels } from "./syntax.ts";

const ZONE = "topology.kubernetes.io/zone";

/** Lists the labels that came from the option. It is on the Node so that it lasts exactly as long as they do. */
const MANAGED_LABELS = "juju.is/managed-labels.v1";

export function ensureLabels(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const on = ["labels", context.options.labels, context.model.availabilityZone];
  return converge(context, { on, daemon: KUBELET }, () => applyLabels(context, api, nodePath(name)));
}

async function applyLabels(context: NodeContext, api: KubeClient, path: string): Promise<void> {
  const { host, model, options } = context;
  const node = await api.get<V1Node>(path);
  const { labels: current = {}, annotations = {} } = node?.metadata ?? {};
  const managedBefore = annotations[MANAGED_LABELS] ?? (await inheritedLabels(context))?.join(",");
  const cloud = cloudOf(host);
  const managed = Object.keys(options.labels).sort().join(",");
  const wanted: Labels = {
    ...Object.fromEntries((managedBefore ?? "").split(",").map((key) => [key, null])),
    // A cloud provider that sets the zone knows better.
    ...(model.availabilityZone && !current[ZONE] && { [ZONE]: asLabelValue(model.availabilityZone) }),
    "juju.io/cloud": cloud === "aws" ? "ec2" : (cloud ?? null),
    ...options.labels,
    "juju-application": asLabelValue(model.app.name),
    "juju-charm": model.charmName,
  };
  const changes = Object.entries(wanted).filter(([key, value]) => value !== (current[key] ?? null));
  // Even an empty list keeps inherited labels from being looked for again.
  const annotation = managed || (managedBefore === undefined ? null : "");
  if (changes.length === 0 && annotation === (annotations[MANAGED_LABELS] ?? null)) return;
  await api.patch(path, {
    metadata: { labels: Object.fromEntries(changes), annotations: { [MANAGED_LABELS]: annotation } },
  });
}

const asLabelValue = (text: string) =>
  text
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 63)
    .replace(/^[_.-]+|[_.-]+$/g, "");
