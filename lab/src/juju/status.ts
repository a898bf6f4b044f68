import type { Command } from "commander";
import type { UnitView } from "../../../src/testing/juju/index.ts";
import { controller } from "../client/controller.ts";
import type { Snapshot } from "../controller/api.ts";
import { type Formatted, formatOption, keyed, modelCommand, print, unlessEmpty } from "./command.ts";
import { charmUrl, endsOf, statusDocument } from "./status-document.ts";
import { statusTable } from "./status-table.ts";

interface StatusFlags extends Formatted {
  readonly relations?: boolean;
  readonly integrations?: boolean;
}

interface ShowUnitFlags extends Formatted {
  readonly endpoint?: string;
}

/** Keeps the named applications and units, with their principals, subordinates and machines. */
function select(snapshot: Snapshot, names: readonly string[]): Snapshot {
  if (names.length === 0) return snapshot;
  const pattern = names.find((name) => !/^[a-z][a-z0-9-]*(\/\d+)?$/.test(name));
  if (pattern) throw new Error(`the lab does not support the selector "${pattern}": name an application or a unit`);
  const named = snapshot.units.filter(({ id, application }) => names.includes(id) || names.includes(application));
  const wanted = new Set(named.flatMap(({ id, principal, subordinates }) => [id, principal, ...subordinates]));
  const units = snapshot.units.filter(({ id }) => wanted.has(id));
  const shown = new Set([...names, ...units.map(({ application }) => application)]);
  return {
    ...snapshot,
    units,
    applications: snapshot.applications.filter(({ id }) => shown.has(id)),
    machines: snapshot.machines.filter(({ id }) => units.some(({ machine }) => machine === id)),
    storage: snapshot.storage.filter(({ unit }) => unit && wanted.has(unit)),
    relations: snapshot.relations.filter(({ ends }) => ends.some(({ application }) => shown.has(application))),
  };
}

async function status(names: string[], { format, relations, integrations }: StatusFlags): Promise<void> {
  const snapshot = select(await controller.snapshot(), names);
  if (format === "tabular") process.stdout.write(statusTable(snapshot, new Date(), Boolean(relations ?? integrations)));
  else print(statusDocument(snapshot, new Date()), format);
}

/** As in Juju, the data is the other side's, and the unit's own bag shows only in a peer relation. */
function showUnitDocument(unit: UnitView, snapshot: Snapshot, endpoint?: string) {
  const application = snapshot.applications.find(({ id }) => id === unit.application);
  const relations = snapshot.relations.flatMap((relation) => {
    const ends = endsOf(unit.application, relation);
    if (!ends || (endpoint && ends.own.endpoint !== endpoint)) return [];
    const { own, other } = ends;
    const { [unit.id]: local, ...related } = other.unitData;
    return {
      "relation-id": relation.id,
      endpoint: own.endpoint,
      "related-endpoint": other.endpoint,
      "application-data": other.applicationData,
      "local-unit": local && { "in-scope": true, data: local },
      "related-units": unlessEmpty(keyed(Object.entries(related), ([id, data]) => [id, { "in-scope": true, data }])),
    };
  });
  return {
    "workload-version": unlessEmpty(unit.version),
    machine: unit.principal ? undefined : unit.machine,
    "opened-ports": unit.ports,
    "public-address": unit.address,
    charm: application && charmUrl(application),
    leader: unit.leader,
    life: unit.dying ? "dying" : "alive",
    "relation-info": unlessEmpty(relations),
  };
}

async function showUnits(names: string[], { format, endpoint }: ShowUnitFlags): Promise<void> {
  const units = await Promise.all(names.map((name) => controller.unit(name)));
  const snapshot = await controller.snapshot();
  const document = keyed(units, (unit) => [unit.id, showUnitDocument(unit, snapshot, endpoint)]);
  print(document, format);
}

export function addStatusCommands(program: Command): void {
  modelCommand(program, "status [names...]", "Show the model, or some applications and units")
    .option("--integrations", "show relations too")
    .option("--relations", "the same")
    .addOption(formatOption("tabular"))
    .action(status);

  modelCommand(program, "show-unit <units...>", "Show units and the relation data that they see")
    .option("--endpoint <endpoint>", "only this endpoint's relations")
    .addOption(formatOption())
    .action(showUnits);
}
