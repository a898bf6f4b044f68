import { isBefore } from "../../juju/version.ts";
import { JujuError } from "./errors.ts";
import { opposite } from "./scope.ts";
import { isOwnedBy, isUnit, removeSecret, storeSecret, track, updateSecret } from "./secrets.ts";
import type { Application, Data, Secret, SecretMetadata, Side, Unit } from "./state.ts";
import type { World } from "./world.ts";

export interface SecretChange {
  readonly metadata: SecretMetadata;
  readonly content: Data | undefined;
}

/** An application or a unit, by the name that the secret's owner sees. */
export interface Grant {
  readonly side: Side;
  readonly subject: string;
}

function subjectOf({ side, subject }: Grant): Application | Unit | undefined {
  const other = opposite(side);
  if (subject === other.alias) return other.application;
  const number = Number(subject.slice(subject.indexOf("/") + 1));
  return other.entered.get(subject)?.unit ?? [...other.application.units].find((unit) => unit.number === number);
}

export function subjectName(subject: Application | Unit, side: Side | undefined): string {
  if (!side) return subject.name;
  return isUnit(subject) ? `${opposite(side).alias}/${subject.number}` : opposite(side).alias;
}

function grantRefusal(secret: Secret, grant: Grant): string | undefined {
  const { relation, application } = grant.side;
  const subject = subjectOf(grant);
  if (relation.life !== "alive") {
    const tag = `relation-${relation.key.replaceAll(":", ".").replace(" ", "#")}`;
    return `cannot grant access to secret in scope of "${tag}" which is not alive`;
  }
  if (relation.offering && grant.subject.includes("/")) {
    return "sharing secrets with a unit across a cross model relation not supported";
  }
  if (relation.offering && relation.offering !== application) {
    return "sharing consumer secrets across a cross model relation not supported";
  }
  if (!subject || (isUnit(subject) && subject.life === "dead")) {
    return `invalid subject reference: unit "${grant.subject}" not found`;
  }
  if (isUnit(subject) ? subject.life === "dying" : subject.dying) {
    const tag = `${isUnit(subject) ? "unit" : "application"}-${grant.subject.replace("/", "-")}`;
    return `cannot grant dying "${tag}" access to secret`;
  }
  const scope = secret.grants.get(subject);
  return scope && scope !== grant.side ? "cannot change secret permission scope" : undefined;
}

/** Old controllers match revisions with a pattern that has no end, so 1 takes 10 and 123 along. The secret stays. */
function dropByPrefix({ revisions }: Secret, removed: readonly number[]): void {
  for (const revision of revisions.keys()) {
    if (removed.some((prefix) => `${revision}`.startsWith(`${prefix}`))) revisions.delete(revision);
  }
}

/** A hook's changes to secrets, by secret id. Most mistakes show only at commit, as in Juju. */
export class SecretBuffer {
  readonly created = new Map<string, Secret>();
  readonly changes = new Map<string, SecretChange>();
  /** Keyed by relation too, so that only the last grant on one relation survives. */
  readonly grants = new Map<string, Map<Side, Grant>>();
  readonly revocations = new Map<string, string[]>();
  /** Revisions to remove, or undefined for all. */
  readonly removals = new Map<string, number[] | undefined>();
  /** Secrets that were refreshed to this hook's own pending content. */
  readonly trackLatest = new Set<string>();

  change(id: string, { metadata, content }: SecretChange): void {
    const before = this.changes.get(id);
    this.removals.delete(id);
    this.changes.set(id, { metadata: { ...before?.metadata, ...metadata }, content: content ?? before?.content });
  }

  remove(id: string, revision: number | undefined): void {
    for (const pending of [this.changes, this.grants, this.revocations, this.trackLatest]) pending.delete(id);
    if (this.created.delete(id)) return;
    const earlier = this.removals.has(id) ? this.removals.get(id) : [];
    this.removals.set(id, revision === undefined || !earlier ? undefined : [...earlier, revision]);
  }

  metadataOf(secret: Secret): SecretMetadata {
    return { ...secret.metadata, ...this.changes.get(secret.id)?.metadata };
  }

  labelOf(secret: Secret): string | undefined {
    return this.changes.get(secret.id)?.metadata.label ?? secret.metadata.label;
  }

  /** Throws if the controller would reject any change, and otherwise returns what applies them all. */
  prepare(world: World, unit: Unit): () => void {
    const managed = (id: string, doing: string) => {
      const secret = this.created.get(id) ?? world.secrets.get(id);
      if (!secret) throw new JujuError(`${doing}: secret "${id}" not found`);
      if (!isOwnedBy(secret, unit)) throw new JujuError(`${doing}: permission denied`);
      if (secret.owner !== unit && unit.application.leader !== unit) {
        throw new JujuError(`${doing}: "${unit.name}" is not leader of "${unit.application.name}"`);
      }
      return secret;
    };
    const steps: (() => void)[] = [];
    for (const [id, { metadata, content }] of this.changes) {
      const doing = this.created.has(id) ? "creating secrets" : "updating secrets";
      const secret = managed(id, doing);
      const { label } = metadata;
      if (
        label &&
        [...(secret.owner?.secrets ?? [])].some((each) => each !== secret && each.metadata.label === label)
      ) {
        throw new JujuError(`${doing}: secret with label "${label}" already exists`);
      }
      steps.push(() => {
        storeSecret(world, secret);
        updateSecret(world, secret, metadata, content);
        if (this.trackLatest.has(id)) track(world, secret, unit, secret.latest);
      });
    }
    for (const [id, grants] of this.grants) {
      const secret = managed(id, "granting secrets access");
      for (const grant of grants.values()) {
        const refusal = grantRefusal(secret, grant);
        const subject = subjectOf(grant);
        if (refusal || !subject) throw new JujuError(`granting secrets access: ${refusal}`);
        steps.push(() => secret.grants.set(subject, grant.side));
      }
    }
    for (const [id, names] of this.revocations) {
      const { grants } = managed(id, "revoking secrets access");
      steps.push(() => {
        for (const [subject, side] of grants) if (names.includes(subjectName(subject, side))) grants.delete(subject);
      });
    }
    for (const [id, revisions] of this.removals) {
      const secret = managed(id, "removing secrets");
      const missing = revisions?.find((revision) => !secret.revisions.has(revision));
      if (missing !== undefined) throw new JujuError(`removing secrets: secret revision ${id}/${missing} not found`);
      steps.push(() => {
        removeSecret(world, secret, revisions);
        if (revisions && isBefore(world.version, "3.6.11")) dropByPrefix(secret, revisions);
      });
    }
    return () => {
      for (const step of steps) step();
    };
  }
}
