import type { Task } from "./driver.ts";
import { JujuError } from "./errors.ts";
import { actionParams } from "./metadata.ts";
import { relationHook } from "./relation-hooks.ts";
import { storageEvent } from "./resolver.ts";
import type { Hook, Job, RelationEventKind, Unit } from "./state.ts";
import { storageName } from "./storage.ts";
import type { World } from "./world.ts";

const PLAIN_HOOKS = ["install", "start", "config-changed", "upgrade-charm", "update-status", "stop", "remove"];
const RELATION_EVENTS: readonly RelationEventKind[] = ["created", "joined", "changed", "departed", "broken"];

export function newJob(world: World, unit: Unit, kind: Job["kind"], hook: Hook, params: Job["params"] = {}): Job {
  const id = kind === "hook" ? "" : String(world.next("task") + 1);
  let finish = () => {};
  const done = new Promise<void>((resolve) => {
    finish = resolve;
  });
  const task: Job["task"] = { id, unit: unit.id, status: "pending", message: "", results: {}, log: [], done };
  if (kind !== "action") return { kind, hook, params, task, finish };
  const env = { JUJU_ACTION_NAME: hook.name, JUJU_ACTION_UUID: id, JUJU_ACTION_TAG: `action-${id}` };
  const checked = actionParams(unit.application.charm.description, hook.name, params, world.isJuju4);
  return { kind, hook: { ...hook, env }, params: checked, task, finish };
}

/** Actions and commands go ahead of fired hooks, which wait until the unit has nothing else to do. */
export function enqueue(world: World, unit: Unit, job: Job): Task {
  const { jobs } = unit.agent;
  const firstHook = jobs.findIndex(({ kind }) => kind === "hook");
  jobs.splice(job.kind === "hook" || firstHook < 0 ? jobs.length : firstHook, 0, job);
  world.wake(unit);
  return job.task;
}

export interface FireOptions {
  /** For a relation hook; the endpoint's first relation by default. */
  readonly relation?: number;
  /** The first known unit for `-joined` and `-departed`; the application for `-changed`. */
  readonly remoteUnit?: string;
}

export function isPlainHook(world: World, name: string): boolean {
  const series = ["leader-settings-changed", "pre-series-upgrade", "post-series-upgrade"];
  return [...PLAIN_HOOKS, "leader-elected", ...(world.isJuju4 ? [] : series)].includes(name);
}

/** A hook to run out of turn. It changes nothing in what the agent has handled. */
export function hookNamed(world: World, unit: Unit, name: string, options: FireOptions): Hook {
  if (isPlainHook(world, name)) return { name };
  const refuse = (reason: string) => new JujuError(`cannot fire "${name}" on ${unit.id}: ${reason}`);
  const [, subject, family, event] = /^(.+)-(relation|storage)-([a-z]+)$/.exec(name) ?? [];
  if (family === "storage" && (event === "attached" || event === "detaching")) {
    const storage = [...unit.storage.values()].find((each) => storageName(each) === subject);
    if (!storage) throw refuse(`the unit has no "${subject}" storage`);
    return storageEvent(storage, event);
  }
  const kind = RELATION_EVENTS.find((each) => family === "relation" && each === event);
  if (!kind) throw refuse("not a lifecycle, leadership, relation or storage hook");
  const membership = [...unit.memberships.values()].find(
    ({ side }) => side.endpoint.name === subject && side.id === (options.relation ?? side.id),
  );
  if (!membership) throw refuse(`the unit is in no such "${subject}" relation`);
  const needsUnit = kind === "joined" || kind === "departed";
  const remoteUnit = options.remoteUnit ?? (needsUnit ? [...membership.members.keys()].sort()[0] : undefined);
  if (remoteUnit === undefined ? needsUnit : !membership.members.has(remoteUnit)) {
    throw refuse(`${remoteUnit ?? "a remote unit"} has not joined`);
  }
  return relationHook(membership, kind, { remoteUnit });
}
