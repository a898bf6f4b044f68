import * as v from "valibot";
import type { Host } from "../../machine/host.ts";
import { call, query, stringList, stringMap, unless } from "./call.ts";

/** Keys are lower-case words of three characters or more, joined by hyphens. */
export type SecretContent = Readonly<Record<string, string>>;

export type SecretRef = { readonly uri: string } | { readonly label: string };

export type Rotation = "never" | "hourly" | "daily" | "weekly" | "monthly" | "quarterly" | "yearly";

export interface SecretMetadata {
  readonly description?: string | undefined;
  readonly rotate?: Rotation | undefined;
  readonly expire?: Date | undefined;
}

/** What Juju tells a secret's owner. */
export interface SecretInfo extends SecretMetadata {
  readonly id: string;
  readonly label: string;
  /** The latest, which is the one that `expire` is about. */
  readonly revision: number;
  /** When `secret-rotate` is next due. */
  readonly rotates?: Date | undefined;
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
const time = v.optional(v.pipe(v.string(), v.toDate()));
const infoById = v.record(
  v.string(),
  v.object({
    label: v.optional(v.string(), ""),
    revision: v.number(),
    description: v.optional(v.string()),
    rotation: v.optional(v.string()),
    rotates: time,
    expiry: time,
    access,
  }),
);

export async function secretInfo(host: Host, ref: SecretRef): Promise<SecretInfo | undefined> {
  const found = await unless(ABSENT, query(host, "secret-info-get", selector(ref), infoById));
  return Object.entries(found ?? {}).map(([id, { rotation, expiry, ...info }]) => ({
    id,
    rotate: (rotation || undefined) as Rotation | undefined,
    expire: expiry,
    ...info,
  }))[0];
}

export function secretIds(host: Host): Promise<string[]> {
  return query(host, "secret-ids", [], stringList);
}

const flagsOf = ({ expire, ...texts }: SecretMetadata & { label?: string; owner?: string }) =>
  Object.entries({ ...texts, expire: expire?.toISOString().replace(/\.\d+/, "") }).flatMap(([name, value]) =>
    value ? `--${name}=${value}` : [],
  );

export async function secretAdd(
  host: Host,
  content: SecretContent,
  metadata: SecretMetadata & { owner: "application" | "unit"; label: string },
): Promise<string> {
  return (await callWithContent(host, "secret-add", flagsOf(metadata), content)).trim();
}

/** Without content it makes no revision. */
export async function secretSet(host: Host, uri: string, content?: SecretContent, metadata: SecretMetadata = {}) {
  const args = [uri, ...flagsOf(metadata)];
  if (content) await callWithContent(host, "secret-set", args, content);
  else await call(host, "secret-set", args);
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
