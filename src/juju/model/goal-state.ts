import type { GoalStateReport } from "../tools/goal-state.ts";
import { appOf, compareUnits } from "./names.ts";

/** `unknown` covers a relation that has ended, one to another model, and a unit that Juju may be hiding. */
export type Fate = "alive" | "gone" | "unknown";

/** What the asker knows of a related unit, and Juju does not say. */
export interface Known {
  /** That it is no subordinate, so that Juju would list it if it existed. */
  readonly isPrincipal?: boolean;
}

const isAlive = (entry: { status: string } | undefined) => !!entry && !["dying", "dead"].includes(entry.status);

/**
 * The controller's own view of who should exist, and the only safe ground for deleting anything. A unit that is missing
 * from a relation may have left, but this unit may just as well be dying, or not have been shown it yet.
 */
export class GoalState {
  /** @internal */
  constructor(
    private readonly unit: string,
    private readonly report: GoalStateReport,
  ) {}

  get isDying(): boolean {
    return this.unit in this.report.units && !isAlive(this.report.units[this.unit]);
  }

  /** The units of this application, dying or not. */
  get units(): string[] {
    return Object.keys(this.report.units).sort(compareUnits);
  }

  /** Those that are not being removed, started or not. */
  get plannedUnits(): string[] {
    return this.units.filter((unit) => isAlive(this.report.units[unit]));
  }

  /** The same for the applications in this model that are related on `endpoint`. */
  plannedUnitsOn(endpoint: string): string[] {
    const side = this.report.relations[endpoint] ?? {};
    return Object.keys(side).filter((name) => /\/\d+$/.test(name) && isAlive(side[name]));
  }

  /**
   * For a unit that is leaving, those of its application that stay. If it is not shown as dying itself, it is the
   * application that is, and Juju has yet to mark its units.
   */
  get successors(): string[] {
    return this.isDying ? this.plannedUnits : [];
  }

  /** The applications and the units on the far side of `endpoint`, dying or not. */
  listedOn(endpoint: string): string[] {
    return Object.keys(this.report.relations[endpoint] ?? {});
  }

  /** Whether a unit of this application is being removed and may still run hooks, as one that was forced out does not. */
  isDeparting(unit: string): boolean {
    return this.report.units[unit]?.status === "dying";
  }

  /** Whether a related application is in this model. Offers are listed by their URL, and consumers not at all. */
  isLocal(app: string): boolean {
    return Object.values(this.report.relations).some((side) => app in side);
  }

  /**
   * Whether a related unit may exist though it is not listed. Juju shows a subordinate only to its own principal, which
   * has one at most of each application, and does not say which applications are subordinate.
   */
  mayHide(unit: string, endpoint?: string): boolean {
    const app = appOf(unit);
    const isOfApp = (name: string) => name.startsWith(`${app}/`);
    return this.#sides(endpoint).some(
      (side) => app in side && !(unit in side) && Object.keys(side).filter(isOfApp).length < 2,
    );
  }

  /** What became of a unit of this application, or of one related on `endpoint`. A dying unit can be sure of nothing. */
  fateOf(unit: string, endpoint?: string, { isPrincipal }: Known = {}): Fate {
    if (this.isDying) return "unknown";
    const app = appOf(unit);
    if (app === appOf(this.unit)) {
      // A subordinate is shown no unit of its own application, not even itself.
      if (!(this.unit in this.report.units)) return "unknown";
      return isAlive(this.report.units[unit]) ? "alive" : "gone";
    }

    const sides = this.#sides(endpoint);
    if (sides.some((side) => isAlive(side[unit]))) return "alive";
    if (!isPrincipal && this.mayHide(unit, endpoint)) return "unknown";
    // Juju lists a cross-model relation by its offer's URL or not at all, so that never counts as live.
    return sides.some((side) => side[app]?.status === "joined") ? "gone" : "unknown";
  }

  #sides(endpoint: string | undefined) {
    return endpoint ? [this.report.relations[endpoint] ?? {}] : Object.values(this.report.relations);
  }
}
