import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import * as v from "valibot";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { blocked, maintenance, unitRecord } from "../../../juju/index.ts";
import { channelSource, resourceSource } from "../../../juju/snap-source.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { kubeconfigFile } from "../../../kubernetes/kubeconfig.ts";
import { ensureAbsent, ensureFile } from "../../../machine/files.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { oneLine } from "../../../machine/messages.ts";
import { poll } from "../../../machine/poll.ts";
import { haveSnapd, installedSnap, seriesOf } from "../../../machine/snaps.ts";
import { convergeApi } from "../api-server/server.ts";
import { keepClusterSecret } from "../cluster/secret.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { oldestRelease } from "../rollout/snaps.ts";
import { curbAddons } from "./rights.ts";

export const ADDONS_SNAP = "cdk-addons";

type SnapSettings = Readonly<Record<string, string | boolean>>;

const COMMAND = `/snap/bin/${ADDONS_SNAP}.apply`;
/** Where the strictly confined snap can read it. */
const KUBECONFIG = `/root/snap/${ADDONS_SNAP}/common/kubeconfig`;

const RUN = { timeoutMs: 3 * 60_000 };
/** Outlasts what a new API server or a new token may need. */
const PATIENCE_MS = 20_000;
/** After a failure, so that a burst of hooks does not pay for one run each. */
const PAUSE_MS = 60_000;

const failure = v.object({ inputs: v.string(), reason: v.string(), atMs: v.number() });

/** Says what the snap last ran on, and what that left. It is in the cluster, so it outlasts leaders but no restore. */
const RECEIPT = { name: "juju-addons", namespace: "kube-system" };
const RECEIPT_PATH = `/api/v1/namespaces/${RECEIPT.namespace}/configmaps/${RECEIPT.name}`;
const VERSION = "1";

const COUNTED = ["kube-system", "kubernetes-dashboard"].flatMap((namespace) => [
  `/api/v1/namespaces/${namespace}/services`,
  `/apis/apps/v1/namespaces/${namespace}/deployments`,
]);

/** Every unit has the snap, so that a new leader needs no store. It moves on once the last API server has. */
export async function installAddonsSnap(context: ControlPlane): Promise<void> {
  const { host, options, need } = context;
  const { version, channel: wanted } = await need(oldestRelease);
  const [snap, minor] = [{ name: ADDONS_SNAP }, seriesOf(version)];
  const isWanted =
    options["dns-provider"] !== "none" || options["enable-dashboard-addons"] || options["enable-metrics"];
  if (!isWanted && !installedSnap(host, ADDONS_SNAP)) return;

  const source = (await resourceSource(context, snap)) ?? (await channelSource(context, snap, wanted));
  if (!source) throw blocked(`The ${ADDONS_SNAP} snap has no channel ${wanted}: attach its resource`);
  if (source.isInstalled) return;
  if (source.file && seriesOf(source.version) !== minor)
    throw blocked(`Resource ${ADDONS_SNAP} is ${source.version}: attach one for Kubernetes ${minor}, or upgrade that`);
  await source.install();
}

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
  await convergeApi(context, ["add-ons", inputs], async (api) => {
    await curbAddons(api);
    const receipt = (await api.get<V1ConfigMap>(RECEIPT_PATH))?.data;
    if (receipt?.version === VERSION && receipt.inputs === inputs && receipt.objects === (await census(api))) return;

    // A run that is cut short leaves the add-ons in neither state.
    if (receipt) await api.delete(RECEIPT_PATH);
    await runAddonsSnap(context, settings, inputs).finally(() => curbAddons(api));
    const data = { version: VERSION, inputs, objects: await census(api) };
    await api.ensure({ apiVersion: "v1", kind: "ConfigMap", metadata: RECEIPT, data }, "juju");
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

/** The snap applies the add-ons that are switched on, and deletes the others. Stops the step if that fails. */
async function runAddonsSnap(context: ControlPlane, settings: SnapSettings, inputs: string): Promise<void> {
  const { event, host, model } = context;
  const record = unitRecord(context, "addons-failure", failure);
  const last = record.read();
  const isRetry = last?.inputs === inputs;
  const now = () => host.clock.now().getTime();
  const details = { code: "addons-failed", subject: "add-ons", mend: reconcile(model.unit.name), isBrief: true };
  const cannotDeploy = (reason: string) => blocked(`Cannot deploy the add-ons: ${reason}`, details);
  if (isRetry && event.name !== "reconcile" && Math.abs(now() - last.atMs) < PAUSE_MS) throw cannotDeploy(last.reason);

  const reason = await attempt(context, settings, isRetry ? 0 : PATIENCE_MS);
  if (reason === undefined) return record.remove();
  record.write({ inputs, reason, atMs: now() });
  throw cannotDeploy(reason);
}

/** Resolves to the reason if it fails. */
async function attempt(
  { host, model, need }: ControlPlane,
  settings: SnapSettings,
  patienceMs: number,
): Promise<string | undefined> {
  const { admin } = await need(obtainOwnAccess);
  await model.unit.setStatus(maintenance("Deploying the add-ons"));
  const pairs = Object.entries({ ...settings, kubeconfig: KUBECONFIG }).map(([key, value]) => `${key}=${value}`);
  await haveSnapd(`configure the ${ADDONS_SNAP} snap`, host, ["set", ADDONS_SNAP, ...pairs]);

  let reason: string | undefined;
  ensureFile(host.files, kubeconfigFile(KUBECONFIG, "admin", admin));
  await poll(host.clock, patienceMs, async () => {
    const { code, stderr } = await host.run(COMMAND, [], RUN);
    reason = code === 0 ? undefined : oneLine(stderr) || `${COMMAND} exited with ${code}`;
    return code === 0;
  });
  ensureAbsent(host.files, KUBECONFIG);
  return reason;
}
