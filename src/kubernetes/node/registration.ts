import type { V1Node } from "@kubernetes/client-node";
import * as v from "valibot";
import { ranPython, readPythonState, waiting } from "../../juju/index.ts";
import { poll } from "../../machine/poll.ts";
import { systemctl } from "../../machine/systemd.ts";
import type { KubeClient } from "../client.ts";
import { cloudOf } from "../cloud/vendor.ts";
import { unitOf, untilRestart } from "../component.ts";
import { nodePath } from "./name.ts";
import type { NodeContext } from "./options.ts";
import type { Labels } from "./syntax.ts";

const KUBELET = unitOf("kubelet");
const PATIENCE_MS = 30_000;
const ZONE = "topology.kubernetes.io/zone";

/** Lists the labels that came from the option. It is on the Node so that it lasts exactly as long as they do. */
const MANAGED_LABELS = "juju.is/managed-labels.v1";

/** Stops the step until this machine's Node exists. */
export async function awaitNode(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const { host, log } = context;
  const exists = async () => (await api.get(nodePath(name))) !== undefined;
  const find = () => poll(host.clock, PATIENCE_MS, () => untilRestart(context, KUBELET, ["node", name], exists));
  if (await find()) return;

  // A kubelet registers only as it starts, so it would never replace a Node that was deleted.
  log.warn(`Restarting the kubelet, since Node ${name} does not exist`);
  await systemctl(host, "restart", KUBELET);
  if (!(await find())) throw waiting(`Waiting for Node ${name} to register: see journalctl -u ${KUBELET}`);
}

export function ensureLabels(context: NodeContext, api: KubeClient, name: string): Promise<void> {
  const inputs = ["labels", context.options.labels, context.model.availabilityZone];
  return untilRestart(context, KUBELET, inputs, () => applyLabels(context, api, nodePath(name)));
}

async function applyLabels(context: NodeContext, api: KubeClient, path: string): Promise<void> {
  const { host, model, options } = context;
  const node = await api.get<V1Node>(path);
  const { labels: current = {}, annotations = {} } = node?.metadata ?? {};
  const managedBefore = annotations[MANAGED_LABELS] ?? (await labelsOfPython(context)).join(",");
  const cloud = cloudOf(host);
  const managed = Object.keys(options.labels).sort().join(",");
  const wanted: Labels = {
    ...Object.fromEntries(managedBefore.split(",").map((key) => [key, null])),
    // A cloud provider that sets the zone knows better.
    ...(model.availabilityZone && !current[ZONE] && { [ZONE]: asLabelValue(model.availabilityZone) }),
    "juju.io/cloud": cloud === "aws" ? "ec2" : (cloud ?? null),
    ...options.labels,
    "juju-application": asLabelValue(model.app.name),
    "juju-charm": model.charmName,
  };
  const changes = Object.entries(wanted).filter(([key, value]) => value !== (current[key] ?? null));
  // Even an empty list says that the Python charm's has been taken over.
  const annotation = managed || (ranPython(context) ? "" : null);
  if (changes.length === 0 && annotation === (annotations[MANAGED_LABELS] ?? null)) return;
  await api.patch(path, {
    metadata: { labels: Object.fromEntries(changes), annotations: { [MANAGED_LABELS]: annotation } },
  });
}

async function labelsOfPython(context: NodeContext): Promise<string[]> {
  const stored = v.object({ current_labels: v.record(v.string(), v.unknown()) });
  const states = Object.values(await readPythonState(context, ["LabelMaker"]));
  return states.flatMap((state) => (v.is(stored, state) ? Object.keys(state.current_labels) : []));
}

const asLabelValue = (text: string) =>
  text
    .replace(/[^\w.-]+/g, "-")
    .slice(0, 63)
    .replace(/^[_.-]+|[_.-]+$/g, "");
