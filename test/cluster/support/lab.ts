import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { afterAll, beforeAll, vi } from "vitest";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));

/** Only `up` downloads anything, and parsing extra roots doubles what each of these many commands costs. */
const env = { NODE_EXTRA_CA_CERTS: undefined };

const run = async (program: string, args: string[], input?: string) =>
  (await execa(`${ROOT}lab/${program}`, args, { cwd: ROOT, env, input: input ?? "" })).stdout;

export const juju = (...args: string[]) => run("juju", args);
export const labctl = (...args: string[]) => run("labctl", args);
export const kubectl = (...args: string[]) => labctl("kubectl", ...args);

export const create = (...items: object[]) =>
  run("labctl", ["kubectl", "create", "--filename=-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));

/** Runs `labctl up` with these arguments before a file's tests. A lab that was already up is someone else's, and stays. */
export function useLab(...args: string[]) {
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
