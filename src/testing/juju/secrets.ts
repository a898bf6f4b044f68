import { sameData } from "./data.ts";
import type { Application, Data, Model, Secret, SecretMetadata, Unit } from "./state.ts";
import type { World } from "./world.ts";

const HOUR = 3_600_000;
/** In hours. */
export const SECRET_KEY = /^[a-z](-?[a-z0-9]){2,}$/;

export const ROTATION_PERIODS: Readonly<Record<string, number>> = {
  never: 0,
  hourly: 1,
  daily: 24,
  weekly: 168,
  monthly: 720,
  quarterly: 2160,
  yearly: 8760,
};

export const isUnit = (entity: Application | Unit): entity is Unit => "machine" in entity;
export const fullUri = (secret: Secret): string => `secret://${secret.model.uuid}/${secret.id}`;

/** Reads `secret:<id>`, `secret://<model>/<id>` or a bare id. */
export function parseUri(uri: string): { id: string; model: string | undefined } | undefined {
  const [, model, id] = /^(?:secret:(?:\/\/([0-9a-f-]{36})\/)?)?([0-9a-z]{20})$/.exec(uri) ?? [];
  return id === undefined ? undefined : { id, model };
}

function unusedId(world: World): string {
  const id = world.random.text("0123456789abcdefghijklmnopqrstuv", 20);
  return world.secrets.has(id) ? unusedId(world) : id;
}

/** A secret that is not stored yet. */
export function newSecret(world: World, model: Model, owner: Secret["owner"], id = unusedId(world)): Secret {
  const collections = {
    revisions: new Map(),
    revisionTimes: new Map(),
    grants: new Map(),
    consumers: new Set<Unit>(),
    obsolete: new Set<number>(),
  };
  return {
    id,
    model,
    owner,
    metadata: {},
    created: world.now(),
    updated: world.now(),
    nextRotation: undefined,
    latest: 0,
    ...collections,
  };
}

export function storeSecret(world: World, secret: Secret): void {
  world.secrets.set(secret.id, secret);
  secret.owner?.secrets.add(secret);
}

export function isOwnedBy(secret: Secret, unit: Unit): boolean {
  return secret.owner === unit || secret.owner === unit.application;
}

export function canRead(secret: Secret, unit: Unit): boolean {
  return isOwnedBy(secret, unit) || secret.grants.has(unit) || secret.grants.has(unit.application);
}

function scheduleRotation(world: World, secret: Secret): void {
  const hours = ROTATION_PERIODS[secret.metadata.rotate ?? "never"];
  secret.nextRotation = hours ? new Date(world.now().getTime() + hours * HOUR) : undefined;
}

/** Asks the owner, or its leader, to run a hook. */
function tellOwner(world: World, secret: Secret, name: string, revision?: number, then?: () => void): void {
  const { owner } = secret;
  if (!owner) return;
  const key = `${secret.id} ${name} ${revision ?? ""}`;
  const env = { JUJU_SECRET_ID: `secret:${secret.id}`, JUJU_SECRET_LABEL: secret.metadata.label ?? "" };
  owner.secretHooks.set(key, {
    name,
    env: revision === undefined ? env : { ...env, JUJU_SECRET_REVISION: String(revision) },
    leaderOnly: !isUnit(owner),
    handled: () => {
      owner.secretHooks.delete(key);
      then?.();
    },
  });
  const unit = isUnit(owner) ? owner : owner.leader;
  if (unit) world.wake(unit);
}

function tellConsumer(world: World, secret: Secret, unit: Unit): void {
  const key = `${secret.id} secret-changed`;
  const label = isOwnedBy(secret, unit) ? secret.metadata.label : unit.tracking.get(secret)?.label;
  const uri = secret.model === unit.application.model ? `secret:${secret.id}` : fullUri(secret);
  const revision = secret.latest;
  unit.secretHooks.set(key, {
    name: "secret-changed",
    env: { JUJU_SECRET_ID: uri, JUJU_SECRET_LABEL: label ?? "" },
    handled: () => {
      if (secret.latest === revision) unit.secretHooks.delete(key);
    },
  });
  world.wake(unit);
}

function reportIfObsolete(world: World, secret: Secret, revision: number): void {
  if (revision === secret.latest || secret.obsolete.has(revision) || !secret.revisions.has(revision)) return;
  for (const unit of secret.consumers) if (unit.tracking.get(secret)?.revision === revision) return;
  secret.obsolete.add(revision);
  tellOwner(world, secret, "secret-remove", revision);
  pruneRevisions(world, secret);
}

export function pruneRevisions(world: World, secret: Secret): void {
  if (secret.metadata.autoPrune) removeSecret(world, secret, [...secret.obsolete]);
}

export function updateSecret(world: World, secret: Secret, metadata: SecretMetadata, content: Data | undefined): void {
  secret.metadata = { ...secret.metadata, ...metadata };
  secret.updated = world.now();
  if (metadata.rotate) scheduleRotation(world, secret);
  const previous = secret.revisions.get(secret.latest);
  if (!content || (previous && sameData(previous, content))) return;
  secret.latest += 1;
  secret.revisions.set(secret.latest, content);
  secret.revisionTimes.set(secret.latest, secret.updated);
  for (const unit of secret.consumers) if (canRead(secret, unit)) tellConsumer(world, secret, unit);
  reportIfObsolete(world, secret, secret.latest - 1);
}

/** Pins a unit to a revision. */
export function track(world: World, secret: Secret, unit: Unit, revision: number): void {
  const before = unit.tracking.get(secret);
  unit.tracking.set(secret, { revision, label: before?.label });
  secret.consumers.add(unit);
  if (before && before.revision !== revision) reportIfObsolete(world, secret, before.revision);
}

export function removeSecret(world: World, secret: Secret, revisions?: readonly number[]): void {
  for (const revision of revisions ?? [...secret.revisions.keys()]) {
    secret.revisions.delete(revision);
    for (const hook of ["secret-remove", "secret-expired"]) {
      secret.owner?.secretHooks.delete(`${secret.id} ${hook} ${revision}`);
    }
  }
  if (secret.revisions.size > 0) return;
  world.secrets.delete(secret.id);
  secret.owner?.secrets.delete(secret);
  secret.owner?.secretHooks.delete(`${secret.id} secret-rotate `);
  for (const unit of secret.consumers) {
    unit.tracking.delete(secret);
    unit.secretHooks.delete(`${secret.id} secret-changed`);
  }
}

/** Removes what a departing owner owned, and lets go of its grants or the revisions that it tracked. */
export function forgetSecretsOf(world: World, owner: Application | Unit): void {
  for (const secret of owner.secrets) removeSecret(world, secret);
  if (!isUnit(owner)) {
    for (const { grants } of world.secrets.values()) grants.delete(owner);
    return;
  }
  for (const [secret, { revision }] of owner.tracking) {
    secret.consumers.delete(owner);
    reportIfObsolete(world, secret, revision);
  }
}

/** Raises `secret-rotate` and `secret-expired` where their time has come. */
export function checkSecretTimers(world: World): void {
  const now = world.now();
  for (const secret of world.secrets.values()) {
    const { latest, nextRotation, metadata } = secret;
    if (nextRotation && nextRotation <= now) {
      tellOwner(world, secret, "secret-rotate", undefined, () => {
        if (secret.latest > latest) scheduleRotation(world, secret);
        else secret.nextRotation = new Date(world.now().getTime() + HOUR / 12);
      });
    }
    if (metadata.expire && metadata.expire <= now) tellOwner(world, secret, "secret-expired", latest);
  }
}
