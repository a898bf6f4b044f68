import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { parse, stringify } from "yaml";
import { eventually, inactiveUnits, labctl, ROOT, trace } from "../../cluster/support/lab.ts";

export const CONTROL_PLANE = "kubernetes-control-plane";
export const BALANCER = "kubeapi-load-balancer";
export const WORKER = "kubernetes-worker";
export const CHARMS = ["easyrsa", "etcd", BALANCER, CONTROL_PLANE, WORKER];

export function useScratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "interop-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Writes bundles/ha.yaml with these archives and one unit of each, unless `controlPlane` says otherwise. */
export function writeBundle(folder: string, archiveOf: (charm: string) => string, controlPlane = {}) {
  const bundle = parse(readFileSync(join(ROOT, "bundles/ha.yaml"), "utf8"));
  for (const charm of CHARMS) Object.assign(bundle.applications[charm], { charm: archiveOf(charm), num_units: 1 });
  Object.assign(bundle.applications[CONTROL_PLANE], controlPlane);
  const file = join(folder, "bundle.yaml");
  writeFileSync(file, stringify(bundle));
  return file;
}

/** Waits until every unit is active and idle, and checks that no hook has failed on the way. */
export async function allActive() {
  await labctl("settle");
  await eventually(async () => expect(await inactiveUnits()).toEqual([]));
  await labctl("settle");
  expect((await trace()).filter(({ exit }) => exit !== 0)).toEqual([]);
}
