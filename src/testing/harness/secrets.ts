import { decoded, encoded, own } from "../juju/data.ts";
import { opposite } from "../juju/scope.ts";
import { subjectName } from "../juju/secret-buffer.ts";
import { fullUri, isOwnedBy, newSecret, parseUri, ROTATION_PERIODS, SECRET_KEY, storeSecret } from "../juju/secrets.ts";
import type { Secret, Unit } from "../juju/state.ts";
import type { World } from "../juju/world.ts";
import type { StandIns } from "./relations.ts";
import { InconsistentState, type OutputState, type SecretState } from "./state.ts";

export function loadSecret(world: World, unit: Unit, standIns: StandIns, state: SecretState): Secret {
  const { uri, label, description, rotate, expire, content, trackedContent } = state;
  const refuse = (reason: string) => new InconsistentState(`The secret ${uri ?? label ?? "without a URI"} ${reason}`);
  const parsed = uri === undefined ? undefined : parseUri(uri);
  if (uri !== undefined && !parsed) throw refuse('needs a URI of "secret:" and 20 lower-case letters or digits');
  if (parsed && world.secrets.has(parsed.id)) throw refuse("is there twice");
  const { uuid } = world.defaultModel;
  const model = parsed?.model && parsed.model !== uuid ? world.model(parsed.model, parsed.model) : world.defaultModel;
  if (state.owner && model.uuid !== uuid) throw refuse(`is owned here, but this model's UUID is ${uuid}`);

  if (Object.keys(content ?? {}).length === 0) throw refuse("has no content");
  const badKey = Object.keys({ ...content, ...trackedContent }).find((key) => !SECRET_KEY.test(key));
  if (badKey !== undefined) throw refuse(`has the key "${badKey}", which is not lower-case words of 3 letters or more`);
  if (rotate && own(ROTATION_PERIODS, rotate) === undefined) throw refuse(`has the unknown policy "${rotate}"`);
  if (state.owner && !["unit", "application"].includes(state.owner))
    throw refuse(`has the owner "${state.owner}", which is neither "unit" nor "application"`);

  const owner = state.owner && (state.owner === "unit" ? unit : unit.application);
  if (label && [...(owner?.secrets ?? [])].some(({ metadata }) => metadata.label === label)) {
    throw refuse("has the label of another");
  }
  const secret = newSecret(world, model, owner, parsed?.id);
  const revisions = state.revisions ?? (trackedContent ? [1, 2] : [1]);
  secret.latest = Math.max(...revisions);
  const tracked = trackedContent ? revisions.at(-2) : secret.latest;
  if (tracked === undefined || revisions.length === 0) throw refuse("has too few revisions");
  for (const revision of revisions) {
    secret.revisions.set(revision, encoded(revision === secret.latest ? content : (trackedContent ?? content)));
  }
  secret.metadata = { label: owner && label, description, rotate, expire };
  storeSecret(world, secret);
  secret.consumers.add(unit);
  unit.tracking.set(secret, { revision: tracked, label: owner ? undefined : label });
  if (!owner) secret.grants.set(unit, undefined);

  for (const [id, names] of Object.entries(state.grants ?? {})) {
    const side = [...unit.application.sides].find((each) => each.id === Number(id));
    if (!side || !owner) throw refuse(`is granted on relation ${id}, which takes an owner and a relation with that id`);
    for (const name of names) {
      if (name.split("/")[0] !== opposite(side).alias)
        throw refuse(`is granted to ${name}, which is not on relation ${id}`);
      secret.grants.set(name.includes("/") ? standIns.unit(name) : standIns.application(name), side);
    }
  }
  return secret;
}

export function readSecret(unit: Unit, secret: Secret, uri = fullUri(secret)): OutputState["secrets"][number] {
  const tracking = unit.tracking.get(secret);
  const owned = isOwnedBy(secret, unit);
  const older = tracking && tracking.revision !== secret.latest ? secret.revisions.get(tracking.revision) : undefined;
  const grants: Record<number, string[]> = {};
  for (const [subject, side] of secret.grants) {
    if (side && side.relation.life === "alive")
      grants[side.id] = [...(grants[side.id] ?? []), subjectName(subject, side)];
  }
  return {
    ...secret.metadata,
    uri,
    owner: owned ? (secret.owner === unit ? "unit" : "application") : undefined,
    label: owned ? secret.metadata.label : tracking?.label,
    content: decoded(secret.revisions.get(secret.latest) ?? {}),
    trackedContent: older && decoded(older),
    revisions: [...secret.revisions.keys()].sort((left, right) => left - right),
    grants,
  };
}
