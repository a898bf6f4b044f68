/**
 * Hands a principal's relation data to `crm`, unread, by the commands of Charmhub's hacluster and in their order. That
 * charm passes over most commands that fail. Here each one blocks the unit, so that a test sees it.
 */
import * as v from "valibot";
import { type Bag, blocked, readJson, waiting } from "../../../src/juju/index.ts";
import { runTo } from "../../../src/machine/command.ts";
import { ensureFile, PRIVATE } from "../../../src/machine/files.ts";
import type { Host } from "../../../src/machine/host.ts";
import { poll } from "../../../src/machine/poll.ts";
import { invocationOf, systemctl } from "../../../src/machine/systemd.ts";

const PATIENCE_MS = 3 * 60_000;
const UPDATE_FILE = "/run/hacluster-update.crm";

const SETTINGS = [
  "property stonith-enabled=false no-quorum-policy=stop cluster-recheck-interval=60",
  'rsc_defaults $id="rsc-options" resource-stickiness="100" failure-timeout=180',
];

/** Each key of the relation with its word in `crm configure`. Constraints come after the clones that they name. */
const OBJECTS = {
  groups: "group",
  ms: "ms",
  orders: "order",
  clones: "clone",
  colocations: "colocation",
  locations: "location",
};

const byName = v.record(v.string(), v.string());
const names = v.array(v.string());

function readKey<T>(data: Bag, key: string, schema: v.GenericSchema<unknown, T>): T | undefined {
  const text = data[`json_${key}`];
  const value = readJson(schema, text);
  if (text && value === undefined) throw blocked(`The principal's json_${key} is malformed`);
  return value;
}

/** A command is split at white space alone, so its quotes reach `crm`. */
const crm = (host: Host, command: string) =>
  runTo(`run crm ${command}`, host, ["crm", ...command.trim().split(/\s+/)], { timeoutMs: PATIENCE_MS });

/** The real charm also takes a name that appears anywhere in the configuration, even within another, to exist. */
const exists = async (host: Host, name: string) => (await crm(host, "configure show")).includes(name);

/** Until the nodes have elected a controller, nothing acts on the configuration. */
async function awaitController(host: Host): Promise<void> {
  const isElected = async () => (await host.run("crm_mon", ["--one-shot"])).stdout.match(/Current DC: (?!NONE)/);
  if (!(await poll(host.clock, PATIENCE_MS, isElected))) throw waiting("Waiting for Pacemaker to elect a controller");
}

export async function configurePacemaker(host: Host, data: Bag): Promise<void> {
  const entries = (key: string) => Object.entries(readKey(data, key, byName) ?? {});
  const params = new Map(entries("resource_params"));
  // Principals that have none send an empty list.
  const initServices = new Map(Object.entries(readKey(data, "init_services", v.union([byName, names])) ?? {}));

  await awaitController(host);
  for (const setting of SETTINGS) await crm(host, `configure ${setting}`);

  for (const name of readKey(data, "delete_resources", names) ?? []) {
    if (!(await exists(host, name))) continue;
    await crm(host, `resource cleanup ${name}`);
    await crm(host, `-w -F resource stop ${name}`);
    await crm(host, `-w -F configure delete ${name}`);
  }

  for (const [name, agent] of entries("resources")) {
    const service = initServices.get(name);
    if (service) await systemctl(host, "stop", service);
    const primitive = `primitive ${name} ${agent} ${params.get(name) ?? ""}`;
    if (await exists(host, name)) {
      ensureFile(host.files, { path: UPDATE_FILE, content: `${primitive}\n`, mode: PRIVATE });
      await crm(host, `configure load update ${UPDATE_FILE}`);
    } else {
      await crm(host, `-w -F configure ${primitive}`);
    }
  }

  // Unlike a primitive, one of these is never updated.
  for (const [key, kind] of Object.entries(OBJECTS)) {
    for (const [name, definition] of entries(key)) {
      if (!(await exists(host, name))) await crm(host, `-w -F configure ${kind} ${name} ${definition}`);
    }
  }

  for (const [name] of [...entries("clones"), ...entries("groups")]) await crm(host, `resource cleanup ${name}`);
}

/**
 * Whatever runs on this node then outlasts Pacemaker, its virtual addresses included. The real charm goes on to delete
 * the node, after which Pacemaker 2.1.5 does not shut down.
 */
export async function releaseResources(host: Host): Promise<void> {
  if (invocationOf(host, "pacemaker.service")) await crm(host, `-w -F node maintenance ${host.hostname()}`);
}
