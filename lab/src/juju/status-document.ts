/** What `juju status --format=json` prints. */
import type { ApplicationView, RelationView, UnitView } from "../../../src/testing/juju/index.ts";
import type { Snapshot } from "../controller/api.ts";
import { keyed, LAB, unlessEmpty } from "./command.ts";
import { storageDocument } from "./storage.ts";

type Machine = Snapshot["machines"][number];

export const charmUrl = ({ charm, revision }: ApplicationView): string => `local:${charm.metadata.name}-${revision}`;

/** Such as `02 Jan 2006 15:04:05Z`. */
const jujuTime = (time: Date) => `${time.toUTCString().slice(5, -4)}Z`;

function statusInfo({ status, message, since }: { status: string; message: string; since?: Date }) {
  return { current: status, message: unlessEmpty(message), since: since && jujuTime(since) };
}

/** A failed hook shows as the workload's error beside an idle agent, and a lost agent hides the workload's status. */
export function unitStatuses({ id, status, agent }: UnitView) {
  const lost = { status: "unknown", message: `agent lost, see 'juju show-status-log ${id}'`, since: status.since };
  return {
    workload: agent.status === "lost" ? lost : status,
    agent: agent.status === "error" ? { status: "idle", message: "" } : agent,
  };
}

export function machineStatuses({ power, fault }: Machine) {
  const agent = fault ? "down" : { pending: "pending", on: "started", off: "down" }[power];
  const instance = fault ? "provisioning error" : { pending: "allocating", on: "running", off: "stopped" }[power];
  return { agent: { status: agent, message: "" }, instance: { status: instance, message: fault ?? "" } };
}

/** The ends of a relation that an application has, each with the one that faces it. A peer faces itself. */
export function endsOf(application: string, { ends }: RelationView) {
  const own = ends.find((end) => end.application === application);
  return own && { own, other: ends.find((end) => end !== own) ?? own };
}

function machineDocument(machine: Machine, version: string) {
  const { agent, instance } = machineStatuses(machine);
  return {
    "juju-status": { ...statusInfo(agent), version },
    hostname: machine.hostname,
    "dns-name": machine.addresses[0],
    "ip-addresses": machine.addresses,
    "instance-id": machine.hostname,
    "machine-status": statusInfo(instance),
  };
}

function unitDocument(unit: UnitView, snapshot: Snapshot): object {
  const { workload, agent } = unitStatuses(unit);
  const subordinates = snapshot.units.filter(({ principal }) => principal === unit.id);
  return {
    "workload-status": { ...statusInfo(workload), life: unit.dying ? "dying" : undefined },
    "juju-status": { ...statusInfo(agent), version: snapshot.model.version },
    leader: unit.leader || undefined,
    machine: unit.principal ? undefined : unit.machine,
    "open-ports": unlessEmpty(unit.ports),
    "public-address": unit.address,
    subordinates: unlessEmpty(keyed(subordinates, (each) => [each.id, unitDocument(each, snapshot)])),
  };
}

function applicationDocument(application: ApplicationView, snapshot: Snapshot) {
  const { id, charm } = application;
  const relations: Record<string, object[]> = {};
  const principals = new Set<string>();
  for (const relation of snapshot.relations) {
    const ends = endsOf(id, relation);
    if (!ends) continue;
    const { own, other } = ends;
    const entry = { "related-application": other.application, interface: relation.interface, scope: relation.scope };
    relations[own.endpoint] = [...(relations[own.endpoint] ?? []), entry];
    if (charm.metadata.subordinate && relation.scope === "container") principals.add(other.application);
  }
  const units = snapshot.units.filter((unit) => unit.application === id && !unit.principal);
  return {
    charm: charmUrl(application),
    "charm-origin": "local",
    "charm-name": charm.metadata.name,
    "charm-rev": application.revision,
    exposed: application.exposed,
    life: application.dying ? "dying" : undefined,
    "application-status": statusInfo(application.status),
    relations: unlessEmpty(relations),
    "subordinate-to": unlessEmpty([...principals].sort()),
    units: unlessEmpty(keyed(units, (unit) => [unit.id, unitDocument(unit, snapshot)])),
    version: unlessEmpty(application.version),
  };
}

export const timestamp = (now: Date): string => `${now.toISOString().slice(11, 19)}Z`;

export function statusDocument(snapshot: Snapshot, now: Date) {
  const { name, version } = snapshot.model;
  return {
    model: { name, type: "iaas", controller: LAB, cloud: LAB, version, "model-status": { current: "available" } },
    machines: keyed(snapshot.machines, (machine) => [machine.id, machineDocument(machine, version)]),
    applications: keyed(snapshot.applications, (each) => [each.id, applicationDocument(each, snapshot)]),
    storage: storageDocument(snapshot.storage),
    controller: { timestamp: timestamp(now) },
  };
}
