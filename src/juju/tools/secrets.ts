import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, query, stringList, stringMap, unless } from "./call.ts";

/** Keys are lower-case words of three characters or more, joined by hyphens. */
export type SecretContent = Readonly<Record<string, string>>;

export type SecretRef = { readonly uri: string } | { readonly label: string };

export interface SecretInfo {
  readonly id: string;
  readonly label: string;
  readonly revision: number;
  /** Who may read it, by tags such as `unit-db-0` and `application-db`. */
  readonly access: readonly { readonly target: string }[];
}

/** A backend that has lost a secret's content also says "not found", and the owner must not then make a new one. */
const ABSENT = /^(?!.*secret (backend|revision) ).*\b(secret|label)\b.*not found/is;
const ABSENT_OR_NOT_GRANTED = /\b(secret|label)\b(?! backend).*not found|permission denied|not allowed to read/i;

const selector = (ref: SecretRef) => ("uri" in ref ? [ref.uri] : [`--label=${ref.label}`]);

/** The latest revision. Without `--refresh`, Juju would go on returning the first one that this unit read. */
export function secretGet(
  host: Host,
  ref: SecretRef,
  how: "refresh" | "peek" = "refresh",
): Promise<SecretContent | undefined> {
  const absent = "uri" in ref ? ABSENT_OR_NOT_GRANTED : ABSENT;
  return unless(absent, query(host, "secret-get", [`--${how}`, ...selector(ref)], stringMap));
}

const access = v.nullish(v.array(v.object({ target: v.string() })), []);
const infoById = v.record(v.string(), v.object({ label: v.optional(v.string(), ""), revision: v.number(), access }));

export async function secretInfo(host: Host, ref: SecretRef): Promise<SecretInfo | undefined> {
  const found = await unless(ABSENT, query(host, "secret-info-get", selector(ref), infoById));
  return Object.entries(found ?? {}).map(([id, info]) => ({ id, ...info }))[0];
}

export function secretIds(host: Host): Promise<string[]> {
  return query(host, "secret-ids", [], stringList);
}

export async function secretAdd(host: Host, label: string, content: SecretContent, owner: "application" | "unit") {
  return (await callWithContent(host, "secret-add", [`--owner=${owner}`, `--label=${label}`], content)).trim();
}

export async function secretSet(host: Host, uri: string, content: SecretContent): Promise<void> {
  await callWithContent(host, "secret-set", [uri], content);
}

export async function secretGrant(host: Host, uri: string, relation: number, unit?: string): Promise<void> {
  await call(host, "secret-grant", [uri, "-r", `${relation}`, ...(unit ? [`--unit=${unit}`] : [])]);
}

export async function secretRevoke(host: Host, uri: string, relation: number, unit?: string): Promise<void> {
  await call(host, "secret-revoke", [uri, "-r", `${relation}`, ...(unit ? [`--unit=${unit}`] : [])]);
}

export async function secretRemove(host: Host, uri: string, revision?: number): Promise<void> {
  await call(host, "secret-remove", [uri, ...(revision === undefined ? [] : [`--revision=${revision}`])]);
}

/** The unit agent opens the file, not the tool, so standard input cannot carry it. /run keeps it off the disk. */
async function callWithContent(host: Host, tool: string, args: readonly string[], content: SecretContent) {
  const path = `/run/charm-secrets/${host.randomBytes(12).toString("hex")}.json`;
  host.files.write(path, JSON.stringify(content), 0o600);
  try {
    return await call(host, tool, [...args, "--file", path]);
  } finally {
    host.files.remove(path);
  }
}
