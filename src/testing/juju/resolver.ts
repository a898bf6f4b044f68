import { createdHook, isOrphaned, nextRelationHook, synchronizeScopes } from "./relation-hooks.ts";
import { destroyUnit, removeUnit } from "./removal.ts";
import type { Agent, Hook, Job, Storage, Unit } from "./state.ts";
import { releaseStorage, storageName } from "./storage.ts";
import type { World } from "./world.ts";

type Step = Hook | Job;

/**
 * What a unit's agent would run next. There is no queue of events: this is the difference between what the agent
 * has handled and the controller's state. Juju chooses at random between relations, so there may be several.
 * On the way the agent does whatever needs no hook, such as entering relations or finally going away.
 */
export function nextSteps(world: World, unit: Unit): Step[] {
  const { agent } = unit;
  if (isOrphaned(unit)) destroyUnit(world, unit);
  if (unit.life === "dead") return [];
  const [job] = agent.jobs;
  if (agent.failed) return job && job.kind !== "hook" ? [job] : [];
  if (agent.retry?.leaderOnly && unit.application.leader !== unit) agent.retry = undefined;
  if (agent.retry) return [agent.retry];
  if (agent.rebooted && agent.phase === "started") return [lifecycle(agent, "start", { rebooted: false })];
  if (agent.chained) return [agent.chained === "start" ? start(world, unit) : configChanged(unit)];
  if (agent.phase === "new") return beforeInstall(world, unit);

  synchronizeScopes(world, unit);
  const memberships = [...unit.memberships.values()];
  const alive = unit.life === "alive";
  const created = alive ? memberships.flatMap((each) => createdHook(each) ?? []) : [];
  if (created.length > 0) return created;
  const urgent =
    (alive ? (leadershipHook(world, unit) ?? secretHook(unit)) : undefined) ??
    (job?.kind === "hook" ? undefined : job) ??
    storageHook(world, unit) ??
    (alive ? charmHook(unit) : undefined);
  if (urgent) return [urgent];
  const related = memberships.flatMap((each) => nextRelationHook(world, each) ?? []);
  if (related.length > 0) return related;
  if (!alive) return teardown(world, unit);
  return job ? [job] : [];
}

function lifecycle(agent: Agent, name: string, afterwards: Partial<Agent>): Hook {
  return { name, handled: () => Object.assign(agent, afterwards) };
}

function beforeInstall(world: World, unit: Unit): Step[] {
  if (!unit.agent.hasRun) unit.charm = unit.application.charm;
  const storage = storageHook(world, unit);
  if (storage) return [storage];
  if ([...unit.storage.values()].some(({ attached }) => !attached)) return [];
  if (unit.life === "alive") return [lifecycle(unit.agent, "install", { phase: "installed" })];
  removeUnit(world, unit);
  return [];
}

function start(world: World, unit: Unit): Hook {
  const handled = () => {
    Object.assign(unit.agent, { phase: "started", chained: undefined });
    if (!unit.agent.statusSet) unit.status = world.status("unknown");
  };
  return { name: "start", handled };
}

const configOf = (unit: Unit) => `${unit.application.configHash} ${unit.machine.addresses.join()}`;

function configChanged(unit: Unit): Hook {
  const chained = unit.agent.phase === "installed" ? "start" : undefined;
  return lifecycle(unit.agent, "config-changed", { config: configOf(unit), chained });
}

function charmHook(unit: Unit): Hook | undefined {
  if (unit.charm !== unit.application.charm)
    return lifecycle(unit.agent, "upgrade-charm", { chained: "config-changed" });
  return unit.agent.config === configOf(unit) ? undefined : configChanged(unit);
}

function leadershipHook(world: World, unit: Unit): Hook | undefined {
  const { agent, application } = unit;
  const { version } = application.leaderSettings;
  if (application.leader === unit) {
    agent.leaderSettings = version;
    return agent.leader ? undefined : { ...lifecycle(agent, "leader-elected", { leader: true }), leaderOnly: true };
  }
  agent.leader = false;
  if (world.isJuju4 || agent.leaderSettings === version) return undefined;
  return lifecycle(agent, "leader-settings-changed", { leaderSettings: version });
}

function secretHook(unit: Unit): Hook | undefined {
  const { application } = unit;
  const [forUnit] = unit.secretHooks.values();
  const [forLeader] = application.leader === unit ? application.secretHooks.values() : [];
  return forUnit ?? forLeader;
}

export function storageEvent(storage: Storage, event: "attached" | "detaching"): Hook {
  const env = { JUJU_STORAGE_ID: storage.id, JUJU_STORAGE_LOCATION: storage.location, JUJU_STORAGE_KIND: storage.kind };
  return { name: `${storageName(storage)}-storage-${event}`, env, storage };
}

function storageHook(world: World, unit: Unit): Hook | undefined {
  for (const storage of unit.storage.values()) {
    const wanted = !storage.detaching && unit.life === "alive";
    const remove = () => releaseStorage(world, unit, storage);
    if (wanted && storage.provisioned && !storage.attached) {
      return { ...storageEvent(storage, "attached"), handled: () => Object.assign(storage, { attached: true }) };
    }
    if (!wanted && storage.attached) return { ...storageEvent(storage, "detaching"), handled: remove };
    if (!wanted) remove();
  }
  return undefined;
}

function teardown(world: World, unit: Unit): Step[] {
  const { agent } = unit;
  if (agent.phase === "started") return [lifecycle(agent, "stop", { phase: "stopped" })];
  if (agent.phase !== "removed") {
    const handled = () => {
      agent.phase = "removed";
      unit.status = world.status("terminated");
    };
    return [{ name: "remove", handled }];
  }
  if (unit.subordinates.size === 0) removeUnit(world, unit);
  return [];
}
