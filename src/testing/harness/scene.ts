import type { CharmDescription } from "../../juju/description.ts";
import { addApplication, addUnit } from "../juju/applications.ts";
import { own } from "../juju/data.ts";
import { addMachine } from "../juju/machines.ts";
import { fits, isBinding, optionOf } from "../juju/metadata.ts";
import { parsePort, portTexts } from "../juju/ports.ts";
import type { Hook, Membership, Secret, Status, Unit } from "../juju/state.ts";
import { newStorage, storageName } from "../juju/storage.ts";
import { isHookTool } from "../juju/tools/index.ts";
import type { World } from "../juju/world.ts";
import { declareRelations, loadRelation, readRelation, StandIns, splitUnitName } from "./relations.ts";
import { loadSecret, readSecret } from "./secrets.ts";
import {
  checkData,
  checkFields,
  checkStatus,
  InconsistentState,
  type OutputState,
  type RelationState,
  type SecretState,
  type State,
} from "./state.ts";

/** A `State`, loaded into a controller. */
export interface Scene {
  readonly world: World;
  readonly state: State;
  readonly unit: Unit;
  readonly relations: ReadonlyMap<RelationState, Membership>;
  readonly secrets: ReadonlyMap<SecretState, Secret>;
}

function loadStorage(unit: Unit, state: State): void {
  unit.storage.clear();
  for (const [id, location] of Object.entries(state.storage ?? {})) {
    const declared = own(unit.charm.description.metadata.storage, storageName({ id }));
    if (!declared || !/\/\d+$/.test(id))
      throw new InconsistentState(`"${id}" is not an instance of the charm's storage`);
    unit.storage.set(id, { ...newStorage(declared, id), location, provisioned: !!location, attached: !!location });
  }
}

export function loadScene(world: World, charm: CharmDescription, unitName: string, state: State): Scene {
  checkFields(state);
  const { config = {}, resources, status, appStatus } = state;
  [status, appStatus].forEach(checkStatus);
  const unbound = Object.keys(state.networks ?? {}).find((name) => !isBinding(charm, name));
  if (unbound) throw new InconsistentState(`The charm has no endpoint or extra binding "${unbound}"`);
  for (const [name, value] of Object.entries(config)) {
    const { type } = optionOf(charm, name);
    if (!fits(type, value))
      throw new InconsistentState(`option "${name}" expected ${type}, got ${JSON.stringify(value)}`);
  }
  const { application: name, number } = splitUnitName(unitName);
  const application = addApplication(world, charm, { name, config, resources });
  const machine = addMachine(world, { addresses: state.addresses ?? ["10.0.0.10/24"] });
  const standIns = new StandIns(world, application);
  const given = state.relations ?? [];
  const declared = declareRelations(charm, unitName, given);
  const [beside = "principal/0"] = declared.flatMap((each) =>
    each.declared.container ? Object.keys(each.remoteUnits) : [],
  );
  const principal = charm.metadata.subordinate ? standIns.unit(beside, machine) : undefined;
  const unit = addUnit(world, application, machine, { number, principal });

  unit.state = state.unitState ?? {};
  unit.bindings = state.networks;
  application.cloud = state.cloud;
  unit.ports = (state.ports ?? []).map((port) => parsePort(port));
  unit.status = world.status(status?.name ?? "unknown", status?.message);
  unit.version = state.workloadVersion ?? "";
  unit.life = state.dying ? "dying" : "alive";
  application.status = appStatus && world.status(appStatus.name, appStatus.message);
  application.leaderSettings.data = checkData(state.leaderSettings ?? {}, "the leader settings");
  for (const [tool, reason] of Object.entries(state.toolErrors ?? {})) {
    if (!isHookTool(tool)) throw new InconsistentState(`Juju has no hook tool named ${tool}`);
    world.toolFaults.set(`${application.id} ${tool}`, reason);
  }
  loadStorage(unit, state);
  const relations = new Map(
    declared.map((each, index) => [given[index] ?? each, loadRelation(world, unit, standIns, each)]),
  );
  const secrets = new Map((state.secrets ?? []).map((each) => [each, loadSecret(world, unit, standIns, each)]));
  application.leader = state.leader ? unit : undefined;
  return { world, state, unit, relations, secrets };
}

const statusState = ({ status, message }: Status) => ({ name: status, message });

/** The state as it was loaded, or once `hook` has run. */
export function readScene({ world, state, unit, relations, secrets }: Scene, hook?: Hook): OutputState {
  const { application } = unit;
  const event = (membership: Membership) => (hook?.relation?.membership === membership ? hook.relation : undefined);
  const givenUris = new Map([...secrets].map(([{ uri }, secret]) => [secret, uri]));
  const storage = [...unit.storage.values()].filter(({ detaching }) => !detaching);
  return {
    ...state,
    leader: application.leader === unit,
    dying: unit.life === "dying",
    relations: [...relations.values()]
      .filter((each) => event(each)?.kind !== "broken")
      .map((each) => readRelation(each, event(each)?.kind === "departed" ? event(each)?.remoteUnit : undefined)),
    secrets: [...world.secrets.values()].map((secret) => readSecret(unit, secret, givenUris.get(secret))),
    storage: Object.fromEntries(storage.map(({ id, location }) => [id, location])),
    unitState: unit.state,
    leaderSettings: application.leaderSettings.data,
    ports: portTexts(unit.ports),
    status: statusState(unit.status),
    appStatus: application.status && statusState(application.status),
    workloadVersion: unit.version,
  };
}
