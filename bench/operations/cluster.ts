/** The cluster that is operated on, and the pods that show what that costs. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { V1PodList } from "@kubernetes/client-node";
import { execa } from "execa";
import { controller } from "../../lab/src/client/controller.ts";
import { CONTROL_PLANE, EASYRSA, WORKER } from "../../lab/src/names.ts";
import { packRelease } from "../../lab/src/release.ts";
import { changeBundle, LABCTL, runCommand } from "../../lab/src/scripting.ts";
import { IMAGES } from "../../lab/src/supplies/image-names.ts";
import { juju, kubectl, PATIENCE_SECONDS, untilActive } from "../lab.ts";

export const [OLD_VERSION, NEW_VERSION] = ["1.33", "1.34"];
export const MORE_WORKERS = "more-workers";

/** `bundles/ha.yaml`: the checkout's, a version of Kubernetes behind and with a second worker application, or the last release's. */
export async function deploy(isOfRelease: boolean): Promise<void> {
  const behind = { options: { channel: `${OLD_VERSION}/stable` } };
  const folder = await mkdtemp(join(tmpdir(), "bench-operations-"));
  try {
    if (isOfRelease) await packRelease(folder);
    const bundle = isOfRelease
      ? join(folder, "bundles/ha.yaml")
      : changeBundle("ha.yaml", folder, { [CONTROL_PLANE]: behind });
    const flags = [`--kubernetes=${OLD_VERSION},${NEW_VERSION}`, `--timeout=${PATIENCE_SECONDS}`];
    await execa(LABCTL, ["up", ...flags, bundle], { stderr: "inherit" });
    if (!isOfRelease) await addWorkers();
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function addWorkers(): Promise<void> {
  await juju("deploy", `./dist/${WORKER}.charm`, MORE_WORKERS);
  const partners = {
    certificates: EASYRSA,
    "kube-control": CONTROL_PLANE,
    tokens: CONTROL_PLANE,
    "container-runtime": "containerd",
    cni: "calico",
  };
  for (const [endpoint, app] of Object.entries(partners)) await juju("integrate", `${MORE_WORKERS}:${endpoint}`, app);
  await untilActive();
}

/** Puts a pod on every node, and three under a disruption budget on the workers. */
export async function startPods(): Promise<void> {
  const command = ["sh", "-c", "trap exit TERM; sleep 1d & wait"];
  const container = { name: "sleep", image: IMAGES.busybox.reference, imagePullPolicy: "Never", command };
  function workload(kind: string, name: string, spec: object, podSpec: object = {}) {
    const metadata = { name, labels: { app: name } };
    const template = { metadata, spec: { containers: [container], ...podSpec } };
    return {
      apiVersion: "apps/v1",
      kind,
      metadata,
      spec: { selector: { matchLabels: metadata.labels }, template, ...spec },
    };
  }
  const budget = { minAvailable: 2, selector: { matchLabels: { app: "guarded" } } };
  const items = [
    workload("DaemonSet", "bystander", {}, { tolerations: [{ operator: "Exists" }] }),
    workload("Deployment", "guarded", { replicas: 3 }),
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata: { name: "guarded" }, spec: budget },
  ];
  await runCommand(
    LABCTL,
    ["kubectl", "apply", "--filename=-"],
    JSON.stringify({ apiVersion: "v1", kind: "List", items }),
  );
  for (const each of ["daemonset/bystander", "deployment/guarded"])
    await kubectl("rollout", "status", each, `--timeout=${PATIENCE_SECONDS}s`);
}

/** The ids of the containers that run. One that restarts gets a new one. */
export async function containers(selector = ""): Promise<string[]> {
  const flags = ["--all-namespaces", `--selector=${selector}`, "--output=json"];
  const { items }: V1PodList = JSON.parse(await kubectl("get", "pods", ...flags));
  return items
    .flatMap(({ status }) => status?.containerStatuses ?? [])
    .flatMap(({ containerID, state }) => (state?.running && containerID) || []);
}

/** Each daemon that a hook has restarted so far, as `unit service`. */
export async function restarts(): Promise<string[]> {
  return (await controller.trace()).flatMap(({ unit, restarts }) => restarts.map((service) => `${unit} ${service}`));
}
