import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { oneLine } from "../../machine/messages.ts";
import type { OptionValue } from "../description.ts";
import { type Status, waiting } from "../status.ts";
import { call, freeText, HookToolError, query, settingsFile, stringMap, unless } from "./call.ts";

export type Settings = Readonly<Record<string, OptionValue>>;

export const settings = v.nullish(v.record(v.string(), v.union([v.string(), v.number(), v.boolean()])), {});

export function configGet(host: Host): Promise<Settings> {
  return query(host, "config-get", [], settings);
}

export function isLeader(host: Host): Promise<boolean> {
  return query(host, "is-leader", [], v.boolean());
}

export function statusGet(host: Host): Promise<{ status: string; message: string }> {
  const schema = v.object({ status: v.string(), message: v.optional(v.string(), "") });
  return query(host, "status-get", ["--include-data"], schema);
}

/** Leader only. The status message of each unit: all that an application with no peer relation can hear from them. */
export async function unitMessages(host: Host): Promise<Record<string, { message: string }>> {
  const units = v.nullish(v.record(v.string(), v.object({ message: v.optional(v.string(), "") })), {});
  const schema = v.object({ "application-status": v.object({ units }) });
  const answer = await query(host, "status-get", ["--include-data", "--application=true"], schema);
  return answer["application-status"].units;
}

export async function statusSet(host: Host, { name, message }: Status, of: "unit" | "application"): Promise<void> {
  await call(host, "status-set", [`--application=${of === "application"}`, name, "--", freeText(message)]);
}

export async function applicationVersionSet(host: Host, version: string): Promise<void> {
  await call(host, "application-version-set", ["--", freeText(version)]);
}

export async function jujuReboot(host: Host): Promise<void> {
  await call(host, "juju-reboot", []);
}

export function stateGet(host: Host): Promise<Record<string, string>> {
  return query(host, "state-get", [], stringMap);
}

export async function stateSet(host: Host, changes: Readonly<Record<string, string>>): Promise<void> {
  await call(host, "state-set", ["--file", "-"], settingsFile(changes));
}

export async function jujuLog(host: Host, level: "INFO" | "WARNING" | "ERROR", message: string): Promise<void> {
  await call(host, "juju-log", [`--log-level=${level}`, "--", freeText(message)]);
}

/** Juju words a resource that was never attached in several ways. Each starts as any failed download does. */
const NOT_ATTACHED = /\bresource(#\S+| "[^"]+")? not found/;

export async function resourceGet(host: Host, name: string): Promise<string | undefined> {
  try {
    return (await unless(NOT_ATTACHED, call(host, "resource-get", [name])))?.trim();
  } catch (error) {
    if (!(error instanceof HookToolError)) throw error;
    const cause = error.reason.replace(/^could not download resource: (HTTP request failed: Get \S+ )?/, "");
    throw waiting(`Cannot fetch resource ${name}: ${oneLine(cause)}`);
  }
}

export function leaderGet(host: Host): Promise<Record<string, string>> {
  return query(host, "leader-get", [], stringMap);
}

/** The tool takes values only as arguments. */
export async function leaderSet(host: Host, changes: Readonly<Record<string, string>>): Promise<void> {
  await call(
    host,
    "leader-set",
    Object.entries(changes).map(([key, value]) => `${key}=${value}`),
  );
}
