/** The lab, driven by its two commands as an operator would. */
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { V1PodList } from "@kubernetes/client-node";
import { execa } from "execa";
import { parse, stringify } from "yaml";
import { controller } from "../../lab/src/client/controller.ts";
import { allActive, settled, waitUntil } from "../../lab/src/labctl/waiting.ts";
import { project } from "../deployment.ts";
import { CONTROL_PLANE, WORKER } from "../names.ts";

export const [OLD_VERSION, NEW_VERSION] = ["1.33", "1.34"];
const PATIENCE_SECONDS = 1200;

const run = async (program: string, args: string[], input = "") =>
  (await execa(`${project.root}/lab/${program}`, args, { cwd: project.root, input })).stdout;

export const juju = (...args: string[]): Promise<string> => run("juju", args);
export const labctl = (...args: string[]): Promise<string> => run("labctl", args);
export const kubectl = (...args: string[]): Promise<string> => labctl("kubectl", ...args);

export const untilActive = (): Promise<void> => waitUntil(allActive, PATIENCE_SECONDS);
export const untilSettled = (): Promise<void> => waitUntil(settled, PATIENCE_SECONDS);

export const unitsOf = async (app: string) =>
  (await controller.snapshot()).units.filter(({ application }) => application === app);

/** Runs an action on these units at once, and resolves to the results of the first. */
export async function runAction(units: readonly string[], ...args: string[]): Promise<Record<string, string>> {
  const output = await juju("run", "--format=json", `--wait=${PATIENCE_SECONDS}s`, ...units, ...args);
  const tasks = Object.values<{ status: string; message: string; results: Record<string, string> }>(JSON.parse(output));
  const failed = tasks.find(({ status }) => status !== "completed");
  if (failed) throw new Error(`${args[0]} failed: ${failed.message}`);
  return tasks[0]?.results ?? {};
}

/** `bundles/ha.yaml`, a version behind. */
export async function deploy(): Promise<void> {
  const bundle = parse(await readFile(join(project.root, "bundles/ha.yaml"), "utf8"));
  for (const app of [CONTROL_PLANE, WORKER]) bundle.applications[app].options.channel = `${OLD_VERSION}/stable`;
  const folder = await mkdtemp(join(tmpdir(), "bench-operations-"));
  try {
    await writeFile(`${folder}/ha.yaml`, stringify(bundle).replaceAll("../dist/", `${project.root}/dist/`));
    const flags = [`--kubernetes=${OLD_VERSION},${NEW_VERSION}`, `--timeout=${PATIENCE_SECONDS}`];
    await execa(`${project.root}/lab/labctl`, ["up", ...flags, `${folder}/ha.yaml`], { stderr: "inherit" });
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Puts a pod on every node. */
export async function startPods(): Promise<void> {
  const metadata = { name: "bystander", labels: { app: "bystander" } };
  const container = {
    name: "sleep",
    image: "lab.invalid/busybox:1",
    imagePullPolicy: "Never",
    command: ["sleep", "1d"],
  };
  const template = { metadata, spec: { containers: [container], tolerations: [{ operator: "Exists" }] } };
  const spec = { selector: { matchLabels: metadata.labels }, template };
  await run(
    "labctl",
    ["kubectl", "apply", "--filename=-"],
    JSON.stringify({ apiVersion: "apps/v1", kind: "DaemonSet", metadata, spec }),
  );
  await kubectl("rollout", "status", "daemonset/bystander", `--timeout=${PATIENCE_SECONDS}s`);
}

/** The ids of the containers that run. One that restarts gets a new one. */
export async function containers(): Promise<string[]> {
  const { items }: V1PodList = JSON.parse(await kubectl("get", "pods", "--all-namespaces", "--output=json"));
  return items
    .flatMap(({ status }) => status?.containerStatuses ?? [])
    .flatMap(({ containerID, state }) => (state?.running && containerID) || []);
}

/** Each daemon that a hook has restarted so far, as `unit service`. */
export async function restarts(): Promise<string[]> {
  return (await controller.trace()).flatMap(({ unit, restarts }) => restarts.map((service) => `${unit} ${service}`));
}
