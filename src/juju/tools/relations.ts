import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { sortedObject } from "../../machine/order.ts";
import { call, query, settingsFile, stringList, stringMap, unless } from "./call.ts";

/** A databag. Juju cannot store an empty string, so empty and absent are one state. */
export type Bag = Readonly<Record<string, string>>;

/** Equal bags then have equal JSON. */
export const inKeyOrder = (bag: Bag): Bag => sortedObject(Object.entries(bag));

/** After a forced or cross-model removal the unit still lists a relation that the controller has forgotten. */
export const RELATION_GONE = /relation( \S+)? not found|settings not found|permission denied/i;

export const relationNumber = (id: string): number => Number(id.slice(id.lastIndexOf(":") + 1));

export async function relationIds(host: Host, endpoint: string): Promise<number[]> {
  const ids = await query(host, "relation-ids", [endpoint], stringList);
  return ids.map(relationNumber).sort((a, b) => a - b);
}

export async function relationUnits(host: Host, id: number): Promise<string[]> {
  return (await unless(RELATION_GONE, query(host, "relation-list", ["-r", `${id}`], stringList))) ?? [];
}

export function relationApp(host: Host, id: number): Promise<string | undefined> {
  return unless(RELATION_GONE, query(host, "relation-list", ["-r", `${id}`, "--app"], v.string()));
}

/** `owner` is a unit or an application. Resolves to undefined if the bag is out of reach. */
export async function relationGet(host: Host, id: number, owner: string): Promise<Bag | undefined> {
  const bag = await unless(RELATION_GONE, query(host, "relation-get", [...bagFlags(id, owner), "-", owner], stringMap));
  return bag && inKeyOrder(bag);
}

/** Merges `changes` into the bag of `owner`. An empty string deletes its key. */
export async function relationSet(host: Host, id: number, owner: string, changes: Bag): Promise<void> {
  await unless(
    RELATION_GONE,
    call(host, "relation-set", [...bagFlags(id, owner), "--file", "-"], settingsFile(changes)),
  );
}

const bagFlags = (id: number, owner: string) => ["-r", `${id}`, ...(owner.includes("/") ? [] : ["--app"])];
