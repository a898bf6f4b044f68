import { expect } from "vitest";
import { CHARMS, CONTROL_PLANE } from "../../../lab/src/names.ts";
import { changeBundle } from "../../../lab/src/scripting.ts";
import { eventually, labctl } from "../../cluster/support/lab.ts";
import { failedHooks, inactiveUnits } from "../../cluster/support/model.ts";

/** Writes bundles/ha.yaml with these archives and one unit of each. The control plane has a label and a taint. */
export function writeBundle(folder: string, archiveOf: (charm: string) => string, controlPlane: string) {
  const changes = Object.fromEntries(CHARMS.map((charm) => [charm, { charm: archiveOf(charm), num_units: 1 }]));
  const options = { labels: "tier=api", "register-with-taints": "dedicated=api:NoSchedule" };
  Object.assign(changes[CONTROL_PLANE], { charm: controlPlane, options });
  return changeBundle("ha.yaml", folder, changes);
}

/** Waits until every unit is active and idle, and checks that no hook has failed on the way. */
export async function activeWithNoFailure() {
  await labctl("settle");
  await eventually(async () => expect(await inactiveUnits()).toEqual([]));
  await labctl("settle");
  expect(await failedHooks()).toEqual([]);
}
