import { isDeepStrictEqual } from "node:util";
import type { HookContext } from "./context.ts";
import { merged, sameData, sizeOf } from "./data.ts";
import { JujuError } from "./errors.ts";
import { addressKeys } from "./network.ts";
import { writeApplicationBag, writeUnitBag } from "./scope.ts";
import type { Data, Side } from "./state.ts";
import { addStorage, checkStorageCount, storageCount } from "./storage.ts";

const MAX_BAG = 16 * 2 ** 20;
const MAX_STATE = 2 * 2 ** 20;

function checkBag({ relation }: Side, data: Data): void {
  if (relation.life === "dead") throw new JujuError("permission denied");
  if (sizeOf(data) > MAX_BAG) throw new JujuError(`settings of relation "${relation.key}" exceed ${MAX_BAG} bytes`);
}

function check({ unit, unitBags, applicationBags, state, addedStorage }: HookContext): void {
  const { application } = unit;
  for (const [{ side }, data] of unitBags) checkBag(side, data);
  for (const [side, data] of applicationBags) {
    checkBag(side, data);
    if (application.leader !== unit && !sameData(side.bag.data, data)) {
      throw new JujuError(`prerequisites failed: "${unit.name}" is not leader of "${application.name}"`);
    }
  }
  if (state !== unit.state && sizeOf(state) > MAX_STATE) {
    throw new JujuError(`persisting charm state: max allowed size (${MAX_STATE}) exceeded`);
  }
  for (const [name, count] of addedStorage) {
    checkStorageCount(application.charm.description, name, storageCount(unit, name) + count);
  }
}

/** Rewriting a bag, the state or the ports with what they hold is no change. Any write to a secret is one. */
function countWrites({ unit, unitBags, applicationBags, secrets, state, ports }: HookContext): number {
  const bags = [...unitBags, ...applicationBags].filter(([{ bag }, data]) => !sameData(bag.data, data));
  const { changes, grants, revocations, removals } = secrets;
  const secretIds = new Set([changes, grants, revocations, removals].flatMap((pending) => [...pending.keys()]));
  const samePorts = isDeepStrictEqual(new Set(unit.ports), new Set(ports));
  return bags.length + secretIds.size + Number(!sameData(unit.state, state)) + Number(!samePorts);
}

/** Applies a successful hook's writes, or throws `JujuError` if the controller rejects them. */
export function commit(context: HookContext): void {
  const { world, unit } = context;
  const { commitFault } = unit.agent;
  unit.agent.commitFault = undefined;
  check(context);
  const applySecrets = context.secrets.prepare(world, unit);
  if (commitFault !== "everything") applySecrets();
  if (commitFault) throw new JujuError("connection is shut down");

  context.commits = countWrites(context);
  for (const [membership, data] of context.unitBags) writeUnitBag(world, membership, data);
  for (const [side, data] of context.applicationBags) writeApplicationBag(world, side, data);
  unit.state = context.state;
  unit.ports = context.ports;
  for (const [name, count] of context.addedStorage) addStorage(world, unit, name, count);
  if (context.hook.name !== "config-changed") return;
  const addresses = addressKeys(unit.machine, world.isJuju4);
  for (const membership of unit.memberships.values()) {
    writeUnitBag(world, membership, merged(membership.bag.data, addresses));
  }
}
