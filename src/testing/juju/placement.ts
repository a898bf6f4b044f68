import type { CharmDescription } from "../../juju/description.ts";
import { JujuError } from "./errors.ts";
import type { Application, Machine } from "./state.ts";
import { attachable, checkMountPoint, checkStorageCount, holdsOne, storageName, wantedCount } from "./storage.ts";
import type { World } from "./world.ts";

export interface Placement {
  /** How many; one by default. */
  readonly units?: number;
  /** Existing machines for the first units. The rest get new ones. */
  readonly to?: readonly string[];
  /** Detached storage instances, for the one unit that is added. */
  readonly attachStorage?: readonly string[];
}

/** The existing machine, if any, of each unit to be added. Throws if one of them could not have its storage there. */
export function place(
  world: World,
  charm: CharmDescription,
  directives: Application["storage"],
  { to = [], units = Math.max(1, to.length), attachStorage = [] }: Placement,
): (Machine | undefined)[] {
  if (!Number.isInteger(units) || units < 0) throw new JujuError(`invalid number of units: ${units}`);
  if (attachStorage.length > 0 && units !== 1) throw new JujuError("--attach-storage cannot be used with -n");
  const machines = to.map((id) => world.machine(id)).slice(0, units);
  const attached = attachStorage.map((id) => storageName(attachable(world, charm, id).storage));
  for (const [name, declared] of Object.entries(charm.metadata.storage ?? {})) {
    const count = Math.max(wantedCount(directives, name, declared), attached.filter((each) => each === name).length);
    if (count === 0) continue;
    checkStorageCount(charm, name, count);
    for (const machine of machines) checkMountPoint(machine, name, declared);
    if (declared.location && holdsOne(declared) && new Set(machines).size < machines.length) {
      throw new JujuError(`two units on one machine cannot both mount "${name}" storage on "${declared.location}"`);
    }
  }
  return Array.from({ length: units }, (_, index) => machines[index]);
}
