import { createHash } from "node:crypto";
import type { V1ObjectMeta, V1Secret } from "@kubernetes/client-node";
import { keyOf, PLAIN, type Random, seal, unseal } from "./seal.ts";

export const SECRETS = "/api/v1/namespaces/kube-system/secrets";
export const SECRET_TYPE = "juju.is/token-auth";

/** Lets the webhook find a token's Secret without listing them all. The Python charms' Secrets have no labels. */
export const DIGEST_LABEL = "juju.is/token-digest";

/** Let the charm fetch the tokens of a few owners or users. They hold digests, since labels allow few characters. */
export const INDEX_LABELS = { owner: "juju.is/token-owner", user: "juju.is/token-user" } as const;

const FORMAT = "juju.is/token-format";
const PURPOSE = "juju.is/token-purpose";
const GENERATION = "juju.is/token-generation";
const ISSUED = "juju.is/issued-at";
const EXPIRES = "juju.is/expires-at";
export const UNCLAIMED = "juju.is/unclaimed-since";

/** Who needs a token, what for, and as whom it signs in. */
export interface Claim {
  /** A unit, always with its application; or a name of its own for a token that no unit owns. */
  readonly owner: string;
  /** `<endpoint>/<use>` for a unit's token. Empty if something other than this charm made the Secret. */
  readonly purpose: string;
  readonly user: string;
  readonly groups: readonly string[];
  /** In milliseconds since the epoch. Without it, the token lasts until it is revoked. */
  readonly expiresAt?: number | undefined;
}

/** The endpoint of the tokens that the control plane's units own, together or singly. */
export const OWN = "peer";

/** The control plane's endpoints over which units come by tokens. */
export const ENDPOINTS = [OWN, "kube-control", "tokens"];

/** The endpoint over which a token was asked for; empty if this charm did not issue it. */
export const endpointOf = ({ purpose }: Claim): string => purpose.split("/")[0] ?? "";

export const hasExpired = ({ expiresAt }: Pick<Claim, "expiresAt">, now: Date): boolean =>
  expiresAt !== undefined && expiresAt <= now.getTime();

export interface Token extends Claim {
  /** Its Secret's name. */
  readonly name: string;
  /** Tells that Secret from a later one of the same name. */
  readonly secretUid: string | undefined;
  readonly resourceVersion: string | undefined;
  readonly value: string;
  /** The one that opened it, or `PLAIN`. */
  readonly key: string;
  /** Counts the tokens that an owner has had for one purpose. One that something else made is generation 0. */
  readonly generation: number;
  readonly issuedAt: number;
  /** When a leader first found its owner missing, without proof that it is gone. */
  readonly unclaimedSince: number | undefined;
}

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

export const digestOf = (tokenValue: string): string => sha256(tokenValue).slice(0, 48);

export const indexValueOf = (name: string): string => sha256(name).slice(0, 16);

/** Two leaders that mint the same token pick the same name, and only one succeeds. The hash parts owners that read alike. */
function secretNameOf({ owner, purpose }: Claim, generation: number): string {
  const readable = `${owner}-${purpose}`
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 120);
  return `auth-${readable}-${generation}-${sha256(`${owner}\n${purpose}`).slice(0, 10)}`;
}

export const isUnit = (owner: string): boolean => /^[a-z][a-z0-9-]*\/\d+$/.test(owner);

/** Whether a token has the form of those that these charms and the Python ones issue. */
export const looksIssued = (value: string): boolean => /.::[A-Za-z0-9]{32}$/.test(value);

type Identity = Claim & Pick<Token, "name" | "generation">;

/** A sealed token opens only while its Secret says the same of it. */
const contextOf = ({ name, owner, purpose, generation, user, groups, expiresAt }: Identity) =>
  JSON.stringify([name, owner, purpose, generation, user, groups, expiresAt]);

/** How a token is stored. */
export interface Writer {
  readonly key: string;
  readonly random: Random;
}

function contentOf(token: Identity, value: string, { key, random }: Writer) {
  const held = key === PLAIN ? { password: value } : { sealed: seal(key, value, contextOf(token), random) };
  const data = Object.entries({ uid: token.owner, username: token.user, groups: token.groups.join(","), ...held });
  return {
    format: { [FORMAT]: key === PLAIN ? "1" : "2" },
    data: Object.fromEntries(data.map(([field, text]) => [field, Buffer.from(text).toString("base64")])),
  };
}

/** The merge patch that has a Secret hold this token, in place of the one that it has. */
export function toPatch(token: Token, writer: Writer, { labels, annotations }: V1ObjectMeta = {}) {
  const { format, data } = contentOf(token, token.value, writer);
  // `kubectl apply` keeps a copy of the token there.
  const copy = { "kubectl.kubernetes.io/last-applied-configuration": null };
  // Somebody may have changed the value while it was plain.
  const digest = token.purpose ? { [DIGEST_LABEL]: digestOf(token.value) } : {};
  return {
    metadata: { labels: { ...labels, ...digest }, annotations: { ...annotations, ...format, ...copy } },
    data: { password: null, sealed: null, ...data },
  };
}

export function toSecret(claim: Claim, generation: number, value: string, now: Date, writer: Writer): V1Secret {
  const name = secretNameOf(claim, generation);
  const { format, data } = contentOf({ ...claim, name, generation }, value, writer);
  return {
    apiVersion: "v1",
    kind: "Secret",
    type: SECRET_TYPE,
    metadata: {
      name,
      labels: {
        [DIGEST_LABEL]: digestOf(value),
        [INDEX_LABELS.owner]: indexValueOf(claim.owner),
        [INDEX_LABELS.user]: indexValueOf(claim.user),
      },
      annotations: {
        ...format,
        [PURPOSE]: claim.purpose,
        [GENERATION]: `${generation}`,
        [ISSUED]: now.toISOString(),
        ...(claim.expiresAt !== undefined && { [EXPIRES]: new Date(claim.expiresAt).toISOString() }),
      },
    },
    data,
  };
}

const fieldOf = ({ data }: V1Secret, field: string) => Buffer.from(data?.[field] ?? "", "base64").toString();

/** Whether it holds a token of a kind that these keys do not take: plain, or sealed with another. */
export function isOfOtherKey(secret: V1Secret, keys: readonly string[]): boolean {
  if (secret.type !== SECRET_TYPE) return false;
  return secret.data?.sealed
    ? !keyOf(fieldOf(secret, "sealed"), keys)
    : !!secret.data?.password && !keys.includes(PLAIN);
}

/** Undefined for a Secret of another type, one without a user or a token, and one that none of these keys opens. */
export function fromSecret(secret: V1Secret, keys: readonly string[]): Token | undefined {
  const { type, metadata } = secret;
  const field = (name: string) => fieldOf(secret, name);
  const [name, user, sealed] = [metadata?.name, field("username"), field("sealed")];
  const key = sealed ? keyOf(sealed, keys) : keys.find((each) => each === PLAIN);
  if (type !== SECRET_TYPE || !name || !user || !key) return undefined;
  const annotations = metadata?.annotations ?? {};
  const unclaimedSince = Date.parse(annotations[UNCLAIMED] ?? "");
  const token = {
    name,
    secretUid: metadata?.uid,
    resourceVersion: metadata?.resourceVersion,
    user,
    key,
    owner: field("uid") || user,
    groups: field("groups")
      .split(",")
      .flatMap((group) => group.trim() || []),
    purpose: annotations[PURPOSE] ?? "",
    generation: Number(annotations[GENERATION]) || 0,
    issuedAt: Date.parse(annotations[ISSUED] ?? "") || 0,
    // A date that cannot be read has passed.
    expiresAt: annotations[EXPIRES] === undefined ? undefined : Date.parse(annotations[EXPIRES]) || 0,
    unclaimedSince: Number.isNaN(unclaimedSince) ? undefined : unclaimedSince,
  };
  const value = sealed ? unseal(key, sealed, contextOf(token)) : field("password");
  return value ? { ...token, value } : undefined;
}

/** Whether this charm issued the Secret, and it has since lost its token or been made over to somebody else. */
export function isDamaged(secret: V1Secret, token: Token | undefined): boolean {
  const { name = "", labels, annotations } = secret.metadata ?? {};
  const userLabel = labels?.[INDEX_LABELS.user];
  // A copy under another kind of name is the operator's own.
  if (!/^[12]$/.test(annotations?.[FORMAT] ?? "") || !userLabel || !/^auth-.*-\d+-[0-9a-f]{10}$/.test(name))
    return false;
  if (annotations?.[GENERATION] === "0") return false;
  return !token || name !== secretNameOf(token, token.generation) || userLabel !== indexValueOf(token.user);
}
