/** What `juju status` prints for people. */
import type { ApplicationView, RelationView, UnitView } from "../../../src/testing/juju/index.ts";
import type { Snapshot } from "../controller/api.ts";
import { LAB } from "./command.ts";
import { machineStatuses, timestamp, unitStatuses } from "./status-document.ts";
import { inOrder, type Row, table } from "./table.ts";

function applicationRow(application: ApplicationView, all: readonly UnitView[]): Row {
  const { id, version, status, charm, revision, exposed } = application;
  const units = all.filter((unit) => unit.application === id);
  const running = units.filter(({ agent }) => agent.status !== "allocating" && agent.status !== "lost");
  const scale = running.length === units.length ? `${units.length}` : `${running.length}/${units.length}`;
  return [
    id,
    version,
    status.status,
    scale,
    charm.metadata.name,
    "",
    `${revision}`,
    exposed ? "yes" : "no",
    status.message,
  ];
}

function unitRow(unit: UnitView): Row {
  const { workload, agent } = unitStatuses(unit);
  const name = `${unit.principal ? "  " : ""}${unit.id}${unit.leader ? "*" : ""}`;
  const running = /^running (?:action (.+)|(.+) hook)$/.exec(agent.message);
  const message = `${running ? `(${running[1] ?? running[2]}) ` : ""}${workload.message}`;
  const machine = unit.principal ? "" : unit.machine;
  return [name, workload.status, agent.status, machine, unit.address ?? "", unit.ports.join(","), message];
}

function machineRow(machine: Snapshot["machines"][number]): Row {
  const { agent, instance } = machineStatuses(machine);
  return [machine.id, agent.status, machine.addresses[0] ?? "", machine.hostname, instance.message || instance.status];
}

function relationRow({ ends, scope, interface: protocol }: RelationView): Row {
  const [requirer = "", provider = requirer] = ends.map(({ application, endpoint }) => `${application}:${endpoint}`);
  return [provider, requirer, protocol, ends.length === 1 ? "peer" : scope === "container" ? "subordinate" : "regular"];
}

export function statusTable(snapshot: Snapshot, now: Date, withRelations: boolean): string {
  const { model, applications, machines, relations } = snapshot;
  const units = inOrder(snapshot.units);
  const nested = units.flatMap((unit) =>
    unit.principal ? [] : [unit, ...units.filter(({ principal }) => principal === unit.id)],
  );
  return [
    ...table(
      ["Model", "Controller", "Cloud/Region", "Version", "Timestamp"],
      [[model.name, LAB, LAB, model.version, timestamp(now)]],
    ),
    ...table(
      ["App", "Version", "Status", "Scale", "Charm", "Channel", "Rev", "Exposed", "Message"],
      inOrder(applications).map((application) => applicationRow(application, units)),
    ),
    ...table(["Unit", "Workload", "Agent", "Machine", "Public address", "Ports", "Message"], nested.map(unitRow)),
    ...table(["Machine", "State", "Address", "Inst id", "Message"], inOrder(machines).map(machineRow)),
    ...table(
      ["Integration provider", "Requirer", "Interface", "Type"],
      withRelations ? relations.map(relationRow).sort() : [],
    ),
  ].join("\n");
}
