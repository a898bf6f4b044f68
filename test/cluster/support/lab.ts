import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { RealModel } from "./real-controller.ts";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** With `CLUSTER_TESTS_MODEL`, tests run on that model of a real controller, and not in the lab. */
const real = process.env.CLUSTER_TESTS_MODEL ? new RealModel(process.env.CLUSTER_TESTS_MODEL) : undefined;
export const IS_LAB = !real;

/** A test that needs `labctl`, the trace or one of the lab's stand-ins. A real controller skips it. */
export const labTest = test.runIf(IS_LAB);

/** One that CI has no time for. It has to come last in its file's story, and runs with `LONG_TESTS=1`. */
export const longTest = test.runIf(process.env.LONG_TESTS);

/** Like `labTest`, for all the tests that `define` declares. */
export function labOnly(define: () => void) {
  if (IS_LAB) define();
  else describe.skip("in the lab only", define);
}

/** Only `up` downloads anything, and parsing extra roots doubles what each of these many commands costs. */
const env = { NODE_EXTRA_CA_CERTS: undefined };

const run = async (program: string, args: string[], input?: string) =>
  (await execa(`${ROOT}lab/${program}`, args, { cwd: ROOT, env, input: input ?? "" })).stdout;

const runKubectl = (args: string[], input?: string) =>
  real ? real.kubectl(args, input) : run("labctl", ["kubectl", ...args], input);

export const juju = (...args: string[]) => (real ? real.juju(args) : run("juju", args));
export const kubectl = (...args: string[]) => runKubectl(args);

export async function labctl(...args: string[]) {
  if (real) throw new Error(`labctl ${args[0]} needs the lab: declare this test with labTest or labOnly`);
  return run("labctl", args);
}

export const create = (...items: object[]) =>
  runKubectl(["create", "--filename=-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

/** Runs `labctl up` with these arguments before a file's tests. A lab that was already up is someone else's, and stays. */
export function useLab(...args: string[]) {
  if (real) throw new Error("This file needs the lab: unset CLUSTER_TESTS_MODEL, or run only core.test.ts");
  // For working on a test: it then runs on the lab that is up, and leaves it so.
  if (process.env.LAB_IS_UP) return;
  let isOurs = false;
  beforeAll(async () => {
    const up = await execa(`${ROOT}lab/labctl`, ["up", ...args], { cwd: ROOT, reject: false });
    isOurs = !up.stderr.includes("A lab is already up");
    if (up.failed) throw new Error(up.message);
  });
  afterAll(async () => {
    if (isOurs) await labctl("down");
  });
}

const REAL_DEPLOYMENT_MS = 60 * 60_000;

/** Gives a file's tests the cluster of `bundles/core.yaml`. On a real controller it must have been deployed already. */
export function useCluster() {
  if (!real) return useLab();
  beforeAll(
    async () => {
      // A model that does not exist is not worth waiting for.
      await status();
      await vi.waitFor(expectDeployed, { timeout: REAL_DEPLOYMENT_MS, interval: 15_000 });
      await real.signIn((await runAction("kubernetes-control-plane/leader", "get-kubeconfig")).kubeconfig);
      await kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=5m");
    },
    REAL_DEPLOYMENT_MS + 10 * 60_000,
  );
  afterAll(() => real.signOut());
}

/** Subordinates appear only once their principals run, so having no inactive unit is not enough. */
async function expectDeployed() {
  const all = Object.entries(await units());
  const hasNoUnit = (app: string) => !all.some(([name]) => name.startsWith(`${app}/`));
  expect(Object.keys((await status()).applications).filter(hasNoUnit)).toEqual([]);
  expect(await inactiveUnits()).toEqual([]);
  expect(all.filter(([, unit]) => unit["juju-status"].current !== "idle").map(([name]) => name)).toEqual([]);
}

/** Repeats a check until it passes. */
export function eventually<T>(check: () => Promise<T>) {
  return vi.waitFor(check, { timeout: 5 * 60_000, interval: 2000 });
}

/** Runs a script that must succeed on a unit, and returns its output. */
export const onUnit = (unit: string, script: string) => juju("exec", "--unit", unit, "--", script);

export async function runAction(unit: string, action: string, ...parameters: string[]) {
  const [task] = Object.values(JSON.parse(await juju("run", "--format=json", unit, action, ...parameters)));
  if (task.status !== "completed") throw new Error(`${action} failed on ${unit}: ${task.message}`);
  return task.results;
}

export const status = async () => JSON.parse(await juju("status", "--format=json"));

/** Every unit's status by its name, subordinates too. */
export async function units() {
  const principals = Object.values((await status()).applications).flatMap(({ units = {} }) => Object.entries(units));
  return Object.fromEntries(principals.flatMap((entry) => [entry, ...Object.entries(entry[1].subordinates ?? {})]));
}

/** The units that are not active, each with the reason. */
export async function inactiveUnits() {
  return Object.entries(await units())
    .filter(([, unit]) => unit["workload-status"].current !== "active")
    .map(([name, unit]) => `${name}: ${unit["workload-status"].message}`);
}

export async function hostnameOf(unit: string) {
  const { machine } = (await units())[unit];
  return (await status()).machines[machine].hostname;
}

export async function trace() {
  const lines = (await labctl("trace")).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line));
}

/** The hooks that ran from when `act` began until the model had settled again. */
export async function hooksDuring(act: () => Promise<unknown>) {
  await labctl("settle");
  const earlier = new Set((await trace()).map(({ seq }) => seq));
  await act();
  await labctl("settle");
  return (await trace()).filter(({ seq }) => !earlier.has(seq));
}
