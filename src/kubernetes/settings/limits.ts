/** What an operator may not override, because something else relies on it and cannot follow. */
import { blocked, type Context } from "../../juju/index.ts";
import { isMapping, type Mapping } from "../../machine/mapping.ts";
import { splitBundle } from "../../pki/certificate.ts";
import { TLS } from "../paths.ts";
import { type Arguments, itemsOf } from "./extra.ts";
import { type FilesContext, readNamedFile } from "./files.ts";

/** Gives the reason if a value cannot stand in for the charm's own. */
export type Limit = (given: string, own: string | undefined) => string | false | undefined;

/** By flag, or by a path of keys such as `clientConnection.kubeconfig`. */
export type Limits = Readonly<Record<string, Limit>>;

/** Each of these names, in one string, has the same limit. */
export const each = (names: string, limit: Limit): Limits =>
  Object.fromEntries(names.split(" ").map((name) => [name, limit]));

/** The charm's own value may be repeated, as in a file that was copied from a node. */
export const fixed =
  (why: string): Limit =>
  (given, own = "") =>
    given !== own && why;

export const isTrue = (value: string): boolean => /^(1|t|true)$/i.test(value);

export const stays =
  (wanted: boolean, why: string): Limit =>
  (given) =>
    isTrue(given) !== wanted && why;

/** For a list that needs this item. */
export const lists =
  (item: string, why: string): Limit =>
  (given) =>
    !itemsOf(given).some((each) => each.toLowerCase() === item.toLowerCase()) && `it has to list ${item}, ${why}`;

/** For a file of roots. One that is missing is left to the daemon. */
export const trustsCluster =
  (context: Context & FilesContext): Limit =>
  (path) => {
    const squeeze = (pem = "") => pem.replace(/\s/g, "");
    const text = path ? readNamedFile(context, path) : undefined;
    const roots = splitBundle(context.host.files.read(TLS.ca) ?? "");
    const lacksOne = text !== undefined && roots.some((root) => !squeeze(text).includes(squeeze(root)));
    return lacksOne && `that file has to hold the cluster's own roots too, from ${TLS.ca}`;
  };

export function refuseOverride(option: string, name: string, why: string): never {
  throw blocked(`Option ${option} cannot set ${name}: ${why}`, { code: "invalid-option" });
}

export function checkFlags(option: string, limits: Limits, given: Arguments, own: Arguments): void {
  const ownValues = new Map(own);
  for (const [name, value] of given) {
    const why = Object.hasOwn(limits, name) && limits[name]?.(value, ownValues.get(name));
    if (why) refuseOverride(option, name, why);
  }
}

export const valueAt = (config: Mapping, path: string): unknown =>
  path.split(".").reduce<unknown>((value, key) => (isMapping(value) ? value[key] : undefined), config);

/** `merged` is the operator's configuration over the charm's `own`. */
export function checkConfig(option: string, limits: Limits, merged: Mapping, own: Mapping): void {
  for (const [path, limit] of Object.entries(limits)) {
    const [given, usual] = [merged, own].map((config) => valueAt(config, path) ?? undefined);
    const why = given !== usual && limit(`${given ?? ""}`, usual === undefined ? undefined : `${usual}`);
    if (why) refuseOverride(option, path, why);
  }
}
