import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, freeText, query } from "./call.ts";

/** Keys are lower-case letters, digits and inner hyphens. Juju turns every value into a string. */
export interface ActionResults {
  readonly [key: string]: string | number | boolean | ActionResults;
}

export function actionGet(host: Host): Promise<Record<string, unknown>> {
  return query(host, "action-get", [], v.nullish(v.record(v.string(), v.unknown()), {}));
}

export async function actionSet(host: Host, results: ActionResults): Promise<void> {
  const assignments = flatten(results, "");
  if (assignments.length > 0) await call(host, "action-set", assignments);
}

export async function actionLog(host: Host, message: string): Promise<void> {
  await call(host, "action-log", ["--", freeText(message)]);
}

export async function actionFail(host: Host, message: string): Promise<void> {
  await call(host, "action-fail", ["--", freeText(message)]);
}

function flatten(results: ActionResults, prefix: string): string[] {
  return Object.entries(results).flatMap(([key, value]) =>
    typeof value === "object" ? flatten(value, `${prefix}${key}.`) : `${prefix}${key}=${value}`,
  );
}
