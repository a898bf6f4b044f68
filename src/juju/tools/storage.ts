import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, query, stringList, unless } from "./call.ts";

export interface Storage {
  readonly id: string;
  readonly kind: "filesystem" | "block";
  readonly location: string;
}

export function storageList(host: Host, name: string): Promise<string[]> {
  return query(host, "storage-list", [name], stringList);
}

/** Juju 4 has several ways to say so. */
const NOT_PROVISIONED = /not provisioned|for storage attachment .* missing/;

/** Undefined for an instance that is listed, but has yet to appear on the machine. */
export async function storageGet(host: Host, id: string): Promise<Storage | undefined> {
  const schema = v.object({ kind: v.picklist(["filesystem", "block"]), location: v.string() });
  const found = await unless(NOT_PROVISIONED, query(host, "storage-get", ["-s", id], schema));
  return found && { id, ...found };
}

export async function storageAdd(host: Host, name: string, count: number): Promise<void> {
  await call(host, "storage-add", [`${name}=${count}`]);
}
