import type { CharmDescription, StorageDescription } from "../../juju/description.ts";
import { own } from "./data.ts";
import { JujuError } from "./errors.ts";
import { storageRange } from "./metadata.ts";
import type { Storage, Unit } from "./state.ts";
import type { World } from "./world.ts";

export const storageName = ({ id }: Pick<Storage, "id">): string => id.slice(0, id.indexOf("/"));

export function storageCount(unit: Unit, name: string): number {
  return [...unit.storage.values()].filter((each) => !each.detaching && storageName(each) === name).length;
}

/** The declaration of a store, provided that a unit may have `count` instances of it. */
export function checkStorageCount(charm: CharmDescription, name: string, count: number): StorageDescription {
  const declared = own(charm.metadata.storage, name);
  if (!declared) throw new JujuError(`charm "${charm.metadata.name}" has no store called "${name}"`);
  const { min, max } = storageRange(declared);
  const store = `charm "${charm.metadata.name}" store "${name}"`;
  if (!Number.isInteger(count) || count < min) {
    throw new JujuError(`${store}: ${min} instances required, ${count} specified`);
  }
  if (count > max) throw new JujuError(`${store}: at most ${max} instances supported, ${count} specified`);
  return declared;
}

export function newStorage(declared: StorageDescription, id: string): Storage {
  const number = id.slice(id.indexOf("/") + 1);
  const mountPoint = declared.multiple ? `${declared.location}/${id}` : declared.location;
  const directory = declared.location && mountPoint ? mountPoint : `/var/lib/juju/storage/${id}`;
  const location = declared.type === "block" ? `/dev/loop${number}` : directory;
  return { id, kind: declared.type, location, provisioned: true, attached: false, detaching: false };
}

export function addStorage(world: World, unit: Unit, name: string, count: number, pending = false): string[] {
  const declared = checkStorageCount(unit.application.charm.description, name, storageCount(unit, name) + count);
  const ids = Array.from({ length: count }, () => `${name}/${world.next("storage")}`);
  for (const id of ids) {
    const storage = { ...newStorage(declared, id), provisioned: !pending && !world.driver.requestStorage };
    unit.storage.set(id, storage);
    world.driver.requestStorage?.(unit.machine.id, storage);
  }
  world.wake(unit);
  return ids;
}

/** Gives a unit the instances that it was deployed with, or that its charm now requires. */
export function addMissingStorage(world: World, unit: Unit, counts: Readonly<Record<string, number>>): void {
  for (const [name, declared] of Object.entries(unit.application.charm.description.metadata.storage ?? {})) {
    const missing = (own(counts, name) ?? storageRange(declared).min) - storageCount(unit, name);
    if (missing > 0) addStorage(world, unit, name, missing);
  }
}

function findStorage(world: World, id: string): { unit: Unit; storage: Storage } {
  const unit = [...world.units.values()].find((each) => each.storage.has(id));
  const storage = unit?.storage.get(id);
  if (!unit || !storage) throw new JujuError(`storage "${id}" not found`);
  return { unit, storage };
}

export function provisionStorage(world: World, id: string, location: string | undefined): void {
  const { unit, storage } = findStorage(world, id);
  storage.location = location ?? storage.location;
  storage.provisioned = true;
  world.wake(unit);
}

export function detachStorage(world: World, id: string): void {
  const { unit, storage } = findStorage(world, id);
  if (storage.detaching) return;
  const name = storageName(storage);
  checkStorageCount(unit.application.charm.description, name, storageCount(unit, name) - 1);
  storage.detaching = true;
  world.wake(unit);
}
