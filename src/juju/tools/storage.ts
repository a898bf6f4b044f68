import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, query, stringList } from "./call.ts";

export interface Storage {
  readonly id: string;
  readonly kind: "filesystem" | "block";
  readonly location: string;
}

export function storageList(host: Host, name: string): Promise<string[]> {
  return query(host, "storage-list", [name], stringList);
}

export async function storageGet(host: Host, id: string): Promise<Storage> {
  const schema = v.object({ kind: v.picklist(["filesystem", "block"]), location: v.string() });
  return { id, ...(await query(host, "storage-get", ["-s", id], schema)) };
}

export async function storageAdd(host: Host, name: string, count: number): Promise<void> {
  await call(host, "storage-add", [`${name}=${count}`]);
}
