/** How the units agree, in peer data, on one key and on when to start using it. */
import { type Bag, type Unmet, waiting } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import type { Stage } from "./key.ts";

export interface Claim {
  readonly keyId: string;
  /** Only the application's claim is ever `proposed`: the key is in Vault, but not yet where units look for it. */
  readonly stage: Stage | "proposed";
}

export interface Agreement {
  /** The key that the leader has chosen, if it is not the cluster's yet. */
  readonly proposal: string | undefined;
  /** The cluster's key, if anyone has named it. */
  readonly keyId: string | undefined;
  /** Whether Secrets may have been stored encrypted. */
  readonly isWriting: boolean;
  /** The other units whose API servers can decrypt with that key. */
  readonly holders: readonly string[];
}

/** A Python leader sets this once it has made a key, and Python units encrypt as soon as they see one. */
const PYTHON_NONCE = "vault-kv-nonce";

export async function readAgreement({ model }: ControlPlane): Promise<Agreement> {
  const [peers] = await model.relations("peer");
  const shared = (await peers?.appData()) ?? {};
  const others = (await peers?.units()) ?? [];
  const bags = [shared, (await peers?.ownUnit.read()) ?? {}, ...others.map(({ data }) => data)];
  const claims = bags.flatMap((bag) => readClaim(bag) ?? []);
  const keyId = claims.find(({ stage }) => stage !== "proposed")?.keyId;
  return {
    proposal: claims.find(({ stage }) => stage === "proposed")?.keyId,
    keyId,
    isWriting: claims.some(({ stage }) => stage === "writing") || bags.some((bag) => PYTHON_NONCE in bag),
    holders: others.filter(({ data }) => keyId && readClaim(data)?.keyId === keyId).map(({ name }) => name),
  };
}

/** Leader only. */
export async function claimForApplication({ model }: ControlPlane, claim: Claim): Promise<void> {
  for (const { ownApp } of await model.relations("peer")) ownApp.update(toBag(claim));
}

export async function claimForUnit({ model }: ControlPlane, claim: Claim): Promise<void> {
  for (const { ownUnit } of await model.relations("peer")) ownUnit.update(toBag(claim));
}

/** The other units, joined or still to come, that could not read an encrypted Secret. */
export async function findStragglers({ model, need }: ControlPlane): Promise<string[]> {
  const { holders } = await need(readAgreement);
  return (await model.goalState()).plannedUnits.filter((unit) => unit !== model.unit.name && !holders.includes(unit));
}

export async function waitingForReaders({ need }: ControlPlane): Promise<Unmet> {
  const others = (await need(findStragglers)).join(", ") || "the leader";
  return waiting(`Waiting for ${others} to load the encryption key: Secrets are not encrypted yet`);
}

const toBag = ({ keyId, stage }: Claim) => ({ "encryption-key-id": keyId, "encryption-stage": stage });

/** A stage that a later release has added is taken for the one that needs most care. */
function readClaim({ "encryption-key-id": keyId, "encryption-stage": stage }: Bag): Claim | undefined {
  return keyId ? { keyId, stage: stage === "proposed" || stage === "reading" ? stage : "writing" } : undefined;
}
