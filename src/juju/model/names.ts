import { compareText } from "../../machine/order.ts";

/** `etcd` for `etcd/3`. */
export const appOf = (unit: string): string => (unit.includes("/") ? unit.slice(0, unit.lastIndexOf("/")) : unit);

/** Orders `a/2` before `a/10`, which Juju's own order does not. */
export function compareUnits(a: string, b: string): number {
  const [appA, appB] = [appOf(a), appOf(b)];
  return compareText(appA, appB) || Number(a.slice(appA.length + 1)) - Number(b.slice(appB.length + 1));
}

/** Whether this is the name under which an offer's model sees a consumer in another model. */
export const isRemoteConsumer = (app: string): boolean => /^remote-[0-9a-f]{32}$/.test(app);

/** Whether `seen`, the far side's name for a unit, may be `unit`. Across models, only a unit's number is its own. */
export const isSameUnit = (seen: string, unit: string): boolean =>
  seen === unit || (isRemoteConsumer(appOf(seen)) && seen.split("/")[1] === unit.split("/")[1]);

export const stateDirOf = (unit: string): string => `/var/lib/charm-state/${unit.replace("/", "-")}`;

/** As Juju names a unit's folder and its log. */
export const tagOf = (unit: string): string => `unit-${unit.replace("/", "-")}`;
