import { opposite } from "./scope.ts";
import type { Application, Status, Unit } from "./state.ts";

type Goals = Record<string, { readonly status: string; readonly since: string }>;

const goal = (status: string, since: Date) => ({
  status,
  since: `${since.toISOString().slice(0, 19).replace("T", " ")}Z`,
});

/** What `juju status` shows as the workload's status, which a failed hook overrides. */
export function workloadStatus({ agent, status }: Unit): Status {
  return agent.failed ? { ...status, status: "error", message: `hook failed: "${agent.failed.name}"` } : status;
}

/** Subordinates are listed only to their own principal, so a subordinate does not even see itself. */
function unitGoals(application: Application, asker: Unit): Goals {
  const goals: Goals = {};
  for (const unit of application.units) {
    if (unit.principal && unit.principal !== asker) continue;
    goals[unit.name] = goal(unit.life === "dying" ? "dying" : workloadStatus(unit).status, unit.status.since);
  }
  return goals;
}

/**
 * As Juju's controller answers it. Peer relations are left out. A dying relation looks like a live one. Across models
 * no units are listed: the consumer sees the offer's URL, and the offering side sees nothing at all.
 */
export function goalState(unit: Unit): { units: Goals; relations: Record<string, Goals> } {
  const { application } = unit;
  const relations = new Map<string, Goals>();
  for (const side of application.sides) {
    const { relation, endpoint } = side;
    const other = opposite(side);
    if (other === side || relation.offering === application) continue;
    // Juju starts from the entry under the remote endpoint's name, so a local endpoint of that name shares the goals.
    const goals = relations.get(other.endpoint.name) ?? {};
    const { name, model } = other.application;
    goals[relation.offering ? `admin/${model.name}.${name}` : name] = goal(relation.status, relation.since);
    if (!relation.offering) Object.assign(goals, unitGoals(other.application, unit));
    relations.set(endpoint.name, Object.assign(relations.get(endpoint.name) ?? {}, goals));
  }
  return { units: unitGoals(application, unit), relations: Object.fromEntries(relations) };
}

const SEVERITY = ["error", "blocked", "maintenance", "waiting", "active", "terminated", "unknown"];

/** What the leader set, or else the worst status among the units. */
export function applicationStatus(application: Application): Status {
  const statuses = application.status ? [application.status] : [...application.units].map(workloadStatus);
  const [worst] = statuses.sort((left, right) => SEVERITY.indexOf(left.status) - SEVERITY.indexOf(right.status));
  return worst ?? { status: "unknown", message: "", since: new Date(0) };
}
