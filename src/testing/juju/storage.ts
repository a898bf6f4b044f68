import type { CharmDescription, StorageDescription } from "../../juju/description.ts";
import { own } from "./data.ts";
import { JujuError } from "./errors.ts";
import { storageRange } from "./metadata.ts";
import type { Machine, Storage, StorageDirective, Unit } from "./state.ts";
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

function minimumMiB(declared: StorageDescription): number | undefined {
  const minimum = declared["minimum-size"];
  return minimum === undefined ? undefined : (parseSize(String(minimum)) ?? Number(minimum));
}

/** Such as `10G` or `1.5TiB`, in MiB. */
export function parseSize(text: string): number | undefined {
  const [, number, unit = ""] = /^(\d+(?:\.\d+)?)([MGTP])(?:i?B)?$/.exec(text) ?? [];
  return number === undefined ? undefined : Math.ceil(Number(number) * 1024 ** "MGTP".indexOf(unit));
}

export function checkDirective(
  charm: CharmDescription,
  name: string,
  { count, sizeMiB }: StorageDirective,
): StorageDescription {
  const declared = checkStorageCount(charm, name, count);
  const minimum = minimumMiB(declared) ?? 1;
  if (sizeMiB === undefined || sizeMiB >= minimum) return declared;
  throw new JujuError(
    `charm "${charm.metadata.name}" store "${name}": minimum storage size is ${minimum}M, ${sizeMiB}M specified`,
  );
}

/** Such a store is mounted on its location itself, and the instances of any other in folders under it. */
export const holdsOne = (declared: StorageDescription): boolean => storageRange(declared).max === 1;

export function newStorage(declared: StorageDescription, id: string, sizeMiB = minimumMiB(declared) ?? 1024): Storage {
  const number = id.slice(id.indexOf("/") + 1);
  const mountPoint = holdsOne(declared) ? declared.location : `${declared.location}/${id}`;
  const directory = declared.location && mountPoint ? mountPoint : `/var/lib/juju/storage/${id}`;
  const location = declared.type === "block" ? `/dev/loop${number}` : directory;
  return {
    id,
    kind: declared.type,
    sizeMiB,
    location,
    provisioned: true,
    attached: false,
    detaching: false,
    dying: false,
  };
}

/** Units that share a machine cannot mount their storage on the same folder, or one inside the other's. */
export function checkMountPoint({ units }: Machine, name: string, declared: StorageDescription): void {
  const { type, location } = declared;
  if (type !== "filesystem" || !location) return;
  const holds = (outer: string, inner: string) => `${inner}/`.startsWith(`${outer}/`);
  const clash = [...units]
    .flatMap(({ storage }) => [...storage.values()])
    .find((each) => holds(each.location, location) || (holdsOne(declared) && holds(location, each.location)));
  if (clash)
    throw new JujuError(`mount point "${location}" for "${name}" storage overlaps that of storage ${clash.id}`);
}

function give(world: World, unit: Unit, storage: Storage, pending = false): void {
  storage.provisioned = !pending && !world.driver.requestStorage;
  unit.storage.set(storage.id, storage);
  world.driver.requestStorage?.(unit.machine.id, storage);
  world.wake(unit);
}

export interface NewStorageOptions {
  readonly sizeMiB?: number | undefined;
  readonly pending?: boolean;
}

export function addStorage(
  world: World,
  unit: Unit,
  name: string,
  count: number,
  { sizeMiB, pending }: NewStorageOptions = {},
): string[] {
  const { charm, storage } = unit.application;
  const size = sizeMiB ?? own(storage, name)?.sizeMiB;
  const declared = checkDirective(charm.description, name, { count: storageCount(unit, name) + count, sizeMiB: size });
  checkMountPoint(unit.machine, name, declared);
  const ids = Array.from({ length: count }, () => `${name}/${world.next("storage")}`);
  for (const id of ids) give(world, unit, newStorage(declared, id, size), pending);
  return ids;
}

/** How many instances of a store a new unit gets. */
export function wantedCount(
  directives: Readonly<Record<string, StorageDirective>>,
  name: string,
  declared: StorageDescription,
): number {
  return own(directives, name)?.count ?? storageRange(declared).min;
}

/** Gives a unit the instances that it was deployed with, or that its charm now requires. */
export function addMissingStorage(
  world: World,
  unit: Unit,
  directives: Readonly<Record<string, StorageDirective>>,
): void {
  for (const [name, declared] of Object.entries(unit.application.charm.description.metadata.storage ?? {})) {
    const missing = wantedCount(directives, name, declared) - storageCount(unit, name);
    if (missing > 0) addStorage(world, unit, name, missing);
  }
}

function findStorage(world: World, id: string): { unit: Unit | undefined; storage: Storage } {
  const unit = [...world.units.values()].find((each) => each.storage.has(id));
  const storage = (unit?.storage ?? world.detachedStorage).get(id);
  if (!storage) throw new JujuError(`storage "${id}" not found`);
  return { unit, storage };
}

export function provisionStorage(world: World, id: string, location: string | undefined): void {
  const { unit, storage } = findStorage(world, id);
  if (!unit) throw new JujuError(`storage "${id}" is not attached`);
  storage.location = location ?? storage.location;
  storage.provisioned = true;
  world.wake(unit);
}

/** The instance as a unit of this charm would have it, provided that it is free and of a kind that the charm stores. */
export function attachable(
  world: World,
  charm: CharmDescription,
  id: string,
): { storage: Storage; declared: StorageDescription } {
  const { unit, storage } = findStorage(world, id);
  if (unit) throw new JujuError(`cannot attach storage ${id}: it is owned by unit ${unit.id}`);
  const declared = own(charm.metadata.storage, storageName(storage));
  if (declared?.type === storage.kind) return { storage: newStorage(declared, id, storage.sizeMiB), declared };
  throw new JujuError(`charm ${charm.metadata.name} has no ${storage.kind} storage called ${storageName(storage)}`);
}

export function attachStorage(world: World, unit: Unit, id: string): void {
  if (unit.life !== "alive") throw new JujuError(`cannot attach storage ${id} to unit ${unit.id}: unit not alive`);
  if (unit.storage.has(id)) return;
  const charm = unit.application.charm.description;
  const { storage, declared } = attachable(world, charm, id);
  const name = storageName(storage);
  // A new unit is still short of its minimum.
  checkStorageCount(charm, name, Math.max(storageCount(unit, name) + 1, storageRange(declared).min));
  checkMountPoint(unit.machine, name, declared);
  world.detachedStorage.delete(id);
  give(world, unit, storage);
}

export function detachStorage(world: World, id: string): void {
  const { unit, storage } = findStorage(world, id);
  if (!unit || storage.detaching) return;
  const name = storageName(storage);
  if (unit.life === "alive") checkStorageCount(unit.application.charm.description, name, storageCount(unit, name) - 1);
  storage.detaching = true;
  world.wake(unit);
}

/** The end of a detachment, with or without the unit's hook. */
export function releaseStorage(world: World, unit: Unit, storage: Storage): void {
  if (!unit.storage.delete(storage.id)) return;
  world.driver.releaseStorage?.(unit.machine.id, storage);
  if (storage.dying) world.driver.destroyStorage?.(storage.id);
  else world.detachedStorage.set(storage.id, storage);
}

export function removeStorage(world: World, id: string, force = false): void {
  const { unit, storage } = findStorage(world, id);
  if (unit && !force) throw new JujuError(`cannot destroy storage "${id}": storage is attached`);
  detachStorage(world, id);
  storage.dying = true;
  if (world.detachedStorage.delete(id)) world.driver.destroyStorage?.(id);
}

export function destroyStorageOf({ storage }: Unit): void {
  for (const each of storage.values()) each.dying = true;
}
