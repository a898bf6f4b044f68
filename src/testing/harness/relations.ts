import type { CharmDescription } from "../../juju/description.ts";
import { addApplication, addUnit } from "../juju/applications.ts";
import { mapValues } from "../juju/data.ts";
import { addMachine } from "../juju/machines.ts";
import { endpointsOf } from "../juju/metadata.ts";
import { addRelation } from "../juju/relations.ts";
import { enterScope, isPeer, opposite } from "../juju/scope.ts";
import type { Application, Data, Endpoint, Machine, Membership, Unit } from "../juju/state.ts";
import type { World } from "../juju/world.ts";
import { checkData, InconsistentState, type RelationState } from "./state.ts";

const STAND_IN: CharmDescription = {
  metadata: { name: "stand-in", summary: "", description: "" },
  config: { options: {} },
  actions: {},
};

export interface DeclaredRelation extends Required<RelationState> {
  readonly declared: Endpoint;
}

export function splitUnitName(name: string): { application: string; number: number } {
  const [, application, number] = /^([a-z][a-z0-9-]*)\/(\d+)$/.exec(name) ?? [];
  if (!application) throw new InconsistentState(`"${name}" is not a unit name, such as "db/0"`);
  return { application, number: Number(number) };
}

/** Fills in the defaults, and refuses what Juju could not hold. */
export function declareRelations(charm: CharmDescription, unit: string, given: readonly RelationState[]) {
  const endpoints = endpointsOf(charm);
  const local = splitUnitName(unit).application;
  const relations: DeclaredRelation[] = [];
  for (const relation of given) {
    const { endpoint, remoteUnits = {} } = relation;
    const refuse = (reason: string) => new InconsistentState(`The "${endpoint}" relation ${reason}`);
    const declared = endpoints.find(({ name }) => name === endpoint);
    if (!declared) throw refuse(`is not among the charm's endpoints: ${endpoints.map(({ name }) => name).join(", ")}`);
    const peer = declared.role === "peer";
    const applications = Object.keys(remoteUnits).map((name) => splitUnitName(name).application);
    const remoteApp = peer ? local : (relation.remoteApp ?? applications[0] ?? "remote");
    let id = relation.id ?? 0;
    while (relation.id === undefined && [...given, ...relations].some((other) => other.id === id)) id += 1;
    const siblings = relations.filter((other) => other.endpoint === endpoint);

    if (relations.some((other) => other.id === id)) throw refuse(`has the id ${id}, which another has too`);
    if (applications.some((name) => name !== remoteApp)) throw refuse(`has units that are not of "${remoteApp}"`);
    if (unit in remoteUnits) throw refuse(`lists ${unit} among its own peers`);
    if (!peer && remoteApp === local) throw refuse(`is with "${local}" itself, but is not a peer relation`);
    if (peer && Object.keys(relation.remoteAppData ?? {}).length > 0) throw refuse("is among peers: use localAppData");
    if (declared.container && applications.length > 1) throw refuse("has container scope, so one remote unit at most");
    if (siblings.some((other) => other.remoteApp === remoteApp)) throw refuse(`with "${remoteApp}" is there twice`);
    if (declared.limit && siblings.length >= declared.limit) throw refuse(`exceeds its limit of ${declared.limit}`);

    const bag = (data: Data = {}) => checkData(data, `the "${endpoint}" relation`);
    relations.push({
      endpoint,
      declared,
      id,
      remoteApp,
      remoteUnits: mapValues(remoteUnits, bag),
      remoteAppData: bag(relation.remoteAppData),
      localUnitData: bag(relation.localUnitData),
      localAppData: bag(relation.localAppData),
    });
  }
  return relations;
}

/** The applications and units around the one under test, which run no hooks. */
export class StandIns {
  readonly #applications = new Map<string, Application>();

  constructor(
    private readonly world: World,
    local: Application,
  ) {
    this.#applications.set(local.name, local);
  }

  application(name: string): Application {
    const consumer = { name: `consumer${this.#applications.size}`, model: "consumers" };
    const options = /^remote-[0-9a-f]{32}$/.test(name) ? consumer : { name };
    const application = this.#applications.get(name) ?? addApplication(this.world, STAND_IN, options, name);
    this.#applications.set(name, application);
    return application;
  }

  unit(name: string, machine?: Machine, principal?: Unit): Unit {
    const { application: owner, number } = splitUnitName(name);
    const application = this.application(owner);
    const unit =
      this.world.units.get(`${application.id}/${number}`) ??
      addUnit(this.world, application, machine ?? addMachine(this.world), { number, principal });
    unit.status = this.world.status("active");
    return unit;
  }
}

export function loadRelation(world: World, unit: Unit, standIns: StandIns, state: DeclaredRelation): Membership {
  const { declared, id } = state;
  const remote = standIns.application(state.remoteApp);
  const role = declared.role === "provider" ? "requirer" : "provider";
  const far = { application: remote, endpoint: { ...declared, name: `far-${declared.name}`, role } as const };
  const ends = [{ application: unit.application, endpoint: declared }, ...(remote === unit.application ? [] : [far])];
  const offering = remote.model === unit.application.model ? undefined : unit.application;
  const relation = addRelation(world, ends, { id, offering });
  const [side] = relation.sides;
  if (!side) throw new Error("A relation has at least one side");
  relation.status = "joined";
  opposite(side).bag.data = state.remoteAppData;
  side.bag.data = state.localAppData;
  const membership = enterScope(world, unit, side);
  membership.bag.data = state.localUnitData;
  for (const [name, data] of Object.entries(state.remoteUnits)) {
    const other = relation.container ? standIns.unit(name, unit.machine, unit.principal ?? unit) : standIns.unit(name);
    enterScope(world, other, opposite(side)).bag.data = data;
    membership.members.set(name, 1);
  }
  return membership;
}

export function readRelation({ side, bag, unit }: Membership, departed: string | undefined): Required<RelationState> {
  const other = opposite(side);
  const remotes = [...other.scope].filter((each) => each.unit !== unit && each.alias !== departed);
  return {
    endpoint: side.endpoint.name,
    id: side.id,
    remoteApp: other.alias,
    remoteAppData: isPeer(side) ? {} : other.bag.data,
    remoteUnits: Object.fromEntries(remotes.map((each) => [each.alias, each.bag.data])),
    localUnitData: bag.data,
    localAppData: side.bag.data,
  };
}
