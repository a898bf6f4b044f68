import { expect } from "vitest";
import { changeBundle } from "../../cluster/support/bundle.ts";
import { eventually, inactiveUnits, labctl, trace } from "../../cluster/support/lab.ts";

export const CONTROL_PLANE = "kubernetes-control-plane";
export const BALANCER = "kubeapi-load-balancer";
export const WORKER = "kubernetes-worker";
export const CHARMS = ["easyrsa", "etcd", BALANCER, CONTROL_PLANE, WORKER];

/** Writes bundles/ha.yaml with these archives and one unit of each. The control plane has a label and a taint. */
export function writeBundle(folder: string, archiveOf: (charm: string) => string, controlPlane: string) {
  const changes = Object.fromEntries(CHARMS.map((charm) => [charm, { charm: archiveOf(charm), num_units: 1 }]));
  const options = { channel: "1.34/stable", labels: "tier=api", "register-with-taints": "dedicated=api:NoSchedule" };
  Object.assign(changes[CONTROL_PLANE], { charm: controlPlane, options });
  return changeBundle("ha.yaml", folder, changes);
}

/** Waits until every unit is active and idle, and checks that no hook has failed on the way. */
export async function allActive() {
  await labctl("settle");
  await eventually(async () => expect(await inactiveUnits()).toEqual([]));
  await labctl("settle");
  expect((await trace()).filter(({ exit }) => exit !== 0)).toEqual([]);
}
