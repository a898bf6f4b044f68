import type { Data } from "./state.ts";

/** Looks a key up without finding `constructor` and the like. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Applies changes to a bag, in which an empty value deletes its key. */
export function merged(data: Data, changes: Data): Data {
  return Object.fromEntries(Object.entries({ ...data, ...changes }).filter(([, value]) => value !== ""));
}

export function sameData(left: Data, right: Data): boolean {
  if (left === right) return true;
  const keys = Object.keys(left);
  return keys.length === Object.keys(right).length && keys.every((key) => left[key] === right[key]);
}

export function mapValues<From, To>(record: Readonly<Record<string, From>>, change: (value: From) => To) {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

export function sizeOf(data: Data): number {
  return Object.entries(data).reduce(
    (size, [key, value]) => size + Buffer.byteLength(key) + Buffer.byteLength(value),
    0,
  );
}

export const encoded = (data: Data): Data => mapValues(data, (value) => Buffer.from(value).toString("base64"));
export const decoded = (data: Data): Data => mapValues(data, (value) => Buffer.from(value, "base64").toString());
