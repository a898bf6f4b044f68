import type { GoalStateReport } from "../tools/goal-state.ts";
import { appOf, compareUnits } from "./names.ts";

/** `unknown` covers a relation that has ended and one to another model: Juju cannot vouch either way. */
export type Fate = "alive" | "gone" | "unknown";

const isAlive = (entry: { status: string } | undefined) => !!entry && !["dying", "dead"].includes(entry.status);

/**
 * The controller's own view of who should exist, and the only safe ground for deleting anything. A unit that is missing
 * from a relation may have left, but this unit may just as well be dying, or not have been shown it yet.
 */
export class GoalState {
  constructor(
    private readonly unit: string,
    private readonly report: GoalStateReport,
  ) {}

  get isDying(): boolean {
    return this.unit in this.report.units && !isAlive(this.report.units[this.unit]);
  }

  /** The units of this application that are not being removed, started or not. */
  get plannedUnits(): string[] {
    return Object.keys(this.report.units)
      .filter((unit) => isAlive(this.report.units[unit]))
      .sort(compareUnits);
  }

  /** The same for the applications in this model that are related on `endpoint`. */
  plannedUnitsOn(endpoint: string): string[] {
    const side = this.report.relations[endpoint] ?? {};
    return Object.keys(side).filter((name) => /\/\d+$/.test(name) && isAlive(side[name]));
  }

  /** Whether a unit of this application is being removed and may still run hooks, as one that was forced out does not. */
  isDeparting(unit: string): boolean {
    return this.report.units[unit]?.status === "dying";
  }

  /** Whether a related application is in this model. Offers are listed by their URL, and consumers not at all. */
  isLocal(app: string): boolean {
    return Object.values(this.report.relations).some((side) => app in side);
  }

  /** What became of a unit of this application, or of one related on `endpoint`. A dying unit can be sure of nothing. */
  fateOf(unit: string, endpoint?: string): Fate {
    if (this.isDying) return "unknown";
    const app = appOf(unit);
    if (app === appOf(this.unit)) {
      // A subordinate is shown no unit of its own application, not even itself.
      if (!(this.unit in this.report.units)) return "unknown";
      return isAlive(this.report.units[unit]) ? "alive" : "gone";
    }

    const sides = endpoint ? [this.report.relations[endpoint] ?? {}] : Object.values(this.report.relations);
    if (sides.some((side) => isAlive(side[unit]))) return "alive";
    // Juju lists a cross-model relation by its offer's URL or not at all, so that never counts as live.
    return sides.some((side) => side[app]?.status === "joined") ? "gone" : "unknown";
  }
}
