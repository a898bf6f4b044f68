import { isPlainHook, newJob } from "../juju/jobs.ts";
import { relationHook } from "../juju/relation-hooks.ts";
import { storageEvent } from "../juju/resolver.ts";
import { isPeer, opposite } from "../juju/scope.ts";
import { fullUri, parseUri } from "../juju/secrets.ts";
import type { Hook, Job, Membership } from "../juju/state.ts";
import type { HarnessEvent } from "./events.ts";
import type { Scene } from "./scene.ts";
import { InconsistentState, type RelationState } from "./state.ts";

type EventOf<Type> = Extract<HarnessEvent, { type: Type }>;

/** An object from an earlier state still finds its relation, by id or else by endpoint. */
function findMembership({ relations }: Scene, which: RelationState | string): Membership {
  const { endpoint, id, remoteApp }: RelationState = typeof which === "string" ? { endpoint: which } : which;
  const same = typeof which === "string" ? undefined : relations.get(which);
  const [match, ...others] = [...relations.values()].filter(
    ({ side }) =>
      side.endpoint.name === endpoint &&
      side.id === (id ?? side.id) &&
      (!remoteApp || opposite(side).alias === remoteApp),
  );
  const found = same ?? (others.length === 0 ? match : undefined);
  if (found) return found;
  throw new InconsistentState(`The state has ${match ? "several" : "no"} "${endpoint}" relations that fit the event`);
}

function stageRelation(scene: Scene, { kind, relation, remote }: EventOf<"relation">): Hook {
  const membership = findMembership(scene, relation);
  const { side, members } = membership;
  const dying = scene.unit.life === "dying";
  if (kind === "broken" && isPeer(side)) throw new InconsistentState("A peer relation is never broken");
  if (kind === "broken" && !dying) {
    membership.dying = true;
    side.relation.life = "dying";
  }
  if (kind === "created" || kind === "broken") {
    members.clear();
    return relationHook(membership, kind);
  }
  const [first] = members.keys();
  const remoteUnit = remote ?? first;
  if (kind === "changed" && (!remoteUnit || remoteUnit === opposite(side).alias)) return relationHook(membership, kind);
  const other = opposite(side).entered.get(remoteUnit ?? "");
  if (!other || other === membership) {
    throw new InconsistentState(`The "${side.endpoint.name}" relation has no remote unit ${remoteUnit ?? "at all"}`);
  }
  if (kind === "departed" && !dying) other.unit.life = "dying";
  return relationHook(membership, kind, { remoteUnit });
}

function stageSecret({ secrets, unit }: Scene, { name, secret: given, revision }: EventOf<"secret">): Hook {
  const id = parseUri(given.uri ?? "")?.id;
  const [state, secret] =
    [...secrets].find(
      ([each, loaded]) => each === given || (id ? loaded.id === id : given.label && each.label === given.label),
    ) ?? [];
  if (!state || !secret) throw new InconsistentState(`The secret of ${name} is not in the state`);
  const manages = secret.owner === unit || (secret.owner !== undefined && unit.application.leader === unit);
  if (name !== "secret-changed" && !manages)
    throw new InconsistentState(`Only a secret's owner, or its leader, gets ${name}`);
  if (revision !== undefined && !secret.revisions.has(revision)) {
    throw new InconsistentState(`The secret of ${name} has no revision ${revision}`);
  }
  const uri = secret.model === unit.application.model ? `secret:${secret.id}` : fullUri(secret);
  const env = { JUJU_SECRET_ID: uri, JUJU_SECRET_LABEL: state.label ?? "" };
  return { name, env: revision === undefined ? env : { ...env, JUJU_SECRET_REVISION: String(revision) } };
}

function stageHook({ world, unit }: Scene, name: string): Hook {
  if (!isPlainHook(world, name)) throw new InconsistentState(`Juju ${world.version} has no ${name} hook`);
  if (name === "leader-elected" && unit.application.leader !== unit) {
    throw new InconsistentState("leader-elected needs a state with leader: true");
  }
  if (name === "install") unit.memberships.clear();
  if (name === "stop" || name === "remove") unit.life = "dying";
  return { name };
}

/** Turns an event into what the agent runs, and makes the scene look as it would during that event. */
export function stage(scene: Scene, event: HarnessEvent): Job {
  const { world, unit } = scene;
  if (event.type === "action") return newJob(world, unit, "action", { name: event.name }, event.params);
  const job = (hook: Hook) => newJob(world, unit, "hook", hook);
  if (event.type === "hook") return job(stageHook(scene, event.name));
  if (event.type === "relation") return job(stageRelation(scene, event));
  if (event.type === "secret") return job(stageSecret(scene, event));
  const storage = unit.storage.get(event.id);
  if (!storage) throw new InconsistentState(`The state has no storage "${event.id}"`);
  if (!storage.provisioned) throw new InconsistentState(`Storage "${event.id}" has no location, so it gets no hook`);
  storage.detaching = event.kind === "detaching";
  return job(storageEvent(storage, event.kind));
}
