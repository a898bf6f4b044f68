import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { installedSnap } from "../../../machine/snaps.ts";
import { recallFromApi } from "../api-server.ts";
import { keepClusterSecret } from "../cluster-secret.ts";
import type { ControlPlane } from "../declarations.ts";
import { runAddonsSnap, type SnapSettings } from "./running.ts";
import { ADDONS_SNAP, installAddonsSnap } from "./snap.ts";

/** Says what the snap last ran on, and what that left. It is in the cluster, so it outlasts leaders but no restore. */
const RECEIPT = { name: "juju-addons", namespace: "kube-system" };
const RECEIPT_PATH = `/api/v1/namespaces/${RECEIPT.namespace}/configmaps/${RECEIPT.name}`;
const VERSION = "1";

const COUNTED = ["kube-system", "kubernetes-dashboard"].flatMap((namespace) => [
  `/api/v1/namespaces/${namespace}/services`,
  `/apis/apps/v1/namespaces/${namespace}/deployments`,
]);

/** Has the leader run the snap if its inputs have changed or an add-on has gone. Resolves to their fingerprint. */
export async function deployAddons(context: ControlPlane): Promise<string | undefined> {
  const { host, model, need, want } = context;
  if (!(await model.unit.isLeader())) return undefined;
  // A snap that cannot be refreshed still works.
  await want(installAddonsSnap);
  const snap = installedSnap(host, ADDONS_SNAP);
  if (!snap) return undefined;

  const settings = await need(chooseSettings);
  const inputs = fingerprint(settings, snap.version);
  await recallFromApi(context, ["add-ons", inputs], async (api) => {
    const receipt = (await api.get<V1ConfigMap>(RECEIPT_PATH))?.data;
    if (receipt?.version === VERSION && receipt.inputs === inputs && receipt.objects === (await census(api))) return;

    // A run that is cut short leaves the add-ons in neither state.
    if (receipt) await api.delete(RECEIPT_PATH);
    await runAddonsSnap(context, settings, inputs);
    const data = { version: VERSION, inputs, objects: await census(api) };
    await api.apply(RECEIPT_PATH, { apiVersion: "v1", kind: "ConfigMap", metadata: RECEIPT, data }, "juju");
  });
  return inputs;
}

async function chooseSettings({ options, need }: ControlPlane): Promise<SnapSettings> {
  return {
    arch: process.arch === "x64" ? "amd64" : process.arch,
    "cluster-tag": (await need(keepClusterSecret)).name,
    "dashboard-auth": "token",
    "dns-domain": options.dns_domain,
    "dns-provider": options["dns-provider"],
    "enable-dashboard": options["enable-dashboard-addons"],
    "enable-metrics": options["enable-metrics"],
    registry: options["image-registry"],
  };
}

/** The add-ons' Services and Deployments, one a line. */
async function census(api: KubeClient): Promise<string> {
  const paths: string[] = [];
  for (const collection of COUNTED) {
    for (const { metadata } of await api.list<KubernetesObject>(collection, { labelSelector: "cdk-addons=true" })) {
      if (!metadata?.deletionTimestamp) paths.push(`${collection}/${metadata?.name}`);
    }
  }
  return paths.sort().join("\n");
}
