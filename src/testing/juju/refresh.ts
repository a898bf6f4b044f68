import type { CharmDescription } from "../../juju/description.ts";
import { checkResources, storeConfig } from "./applications.ts";
import { checkAssumes } from "./assumes.ts";
import { own } from "./data.ts";
import { JujuError } from "./errors.ts";
import { forceRelation, paceOf } from "./force.ts";
import { checkCharm, endpointsOf, parseConfig, storageRange, validConfig } from "./metadata.ts";
import { addPeerRelations } from "./relations.ts";
import { isPeer } from "./scope.ts";
import type { Application, Config, Data, Side } from "./state.ts";
import { addMissingStorage } from "./storage.ts";
import type { World } from "./world.ts";

export interface RefreshOptions {
  readonly config?: Config;
  readonly resources?: Data;
  /** Units in error take the new charm too, without an `upgrade-charm` hook. */
  readonly forceUnits?: boolean;
  /** Allows a charm of another name. */
  readonly switch?: boolean;
}

function isImplementedBy(charm: CharmDescription, { endpoint, relation }: Side): boolean {
  return endpointsOf(charm).some(
    ({ name, role, interface: protocol, container }) =>
      name === endpoint.name &&
      role === endpoint.role &&
      protocol === endpoint.interface &&
      (relation.container || !container),
  );
}

function obstacle(application: Application, charm: CharmDescription): string | undefined {
  const before = application.charm.description.metadata;
  if (Boolean(before.subordinate) !== Boolean(charm.metadata.subordinate)) {
    return "cannot change an application's subordinacy";
  }
  const broken = [...application.sides].find((side) => !isPeer(side) && !isImplementedBy(charm, side));
  if (broken) return `would break relation "${broken.relation.key}"`;
  for (const [name, old] of Object.entries(before.storage ?? {})) {
    const current = own(charm.metadata.storage, name);
    const { min, max } = storageRange(old);
    if (!current && min > 0) return `required storage "${name}" removed`;
    if (!current) continue;
    if (current.type !== old.type) return `existing storage "${name}" type changed`;
    const range = storageRange(current);
    if (range.min > min || range.max < max) return `existing storage "${name}" range contracted`;
  }
  return undefined;
}

export function refresh(
  world: World,
  application: Application,
  charm: CharmDescription,
  options: RefreshOptions,
): void {
  const { number, description, resources } = application.charm;
  if (!options.switch && description.metadata.name !== charm.metadata.name) {
    throw new JujuError(`cannot refresh "${description.metadata.name}" to "${charm.metadata.name}"`);
  }
  checkCharm(charm);
  checkAssumes(charm, world.version);
  checkResources(charm, options.resources ?? {});
  const reason = application.dying ? "application is not alive" : obstacle(application, charm);
  if (reason) {
    throw new JujuError(`cannot upgrade application "${application.id}" to charm "${charm.metadata.name}": ${reason}`);
  }
  const config = { ...validConfig(charm, application.config), ...parseConfig(charm, options.config ?? {}) };
  application.charm = { number: number + 1, description: charm, resources: { ...resources, ...options.resources } };
  storeConfig(world, application, config);
  for (const side of application.sides) {
    if (!isImplementedBy(charm, side)) forceRelation(world, side.relation, paceOf(world, { noWait: true }));
  }
  addPeerRelations(world, application);
  for (const unit of application.units) {
    addMissingStorage(world, unit, {});
    if (options.forceUnits && unit.agent.failed) unit.charm = application.charm;
  }
}

/** As in Juju, the units then run `upgrade-charm`. */
export function attachResource(world: World, application: Application, name: string, source: string): void {
  const { charm } = application;
  checkResources(charm.description, { [name]: source });
  application.charm = { ...charm, resources: { ...charm.resources, [name]: source } };
  world.wakeAll(application.units);
}
