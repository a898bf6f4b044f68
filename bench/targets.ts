/** The rows of the results, and what each may cost. */

export interface Target {
  readonly processes?: number;
  /** Time, in starts of an empty Node script. */
  readonly starts?: number;
  readonly restarts?: number;
  readonly peakMiB?: number;
}

interface Scenario {
  readonly title: string;
  /** Whether what is measured is the control plane, so that another charm can take its place. */
  readonly isControlPlane: boolean;
  readonly target: Target;
}

const MOST_WORKERS = 1000;

const fixed = (title: string, target: Target, isControlPlane = true): Scenario => ({ title, isControlPlane, target });

const idle = (title: string, isControlPlane = false) =>
  fixed(`Nothing changed: ${title}`, { processes: 7, starts: 3.5 }, isControlPlane);

export const SCENARIOS = {
  "idle-leader": idle("leader", true),
  "idle-worker": idle("worker"),
  "idle-balancer": idle("load balancer"),
  "idle-easyrsa": idle("easyrsa"),
  "idle-etcd": idle("etcd"),
  admit: fixed("The leader admits a worker", { processes: 25, starts: 8 }),
  revoke: fixed("The leader revokes a worker", { processes: 25, starts: 8 }),
  hear: fixed("A worker hears of another", { processes: 12, starts: 5 }, false),
  "update-status": fixed("update-status on the leader", { processes: 20, starts: 10 }),
  takeover: fixed("A new leader takes over", { processes: 50, starts: 40 }),
} satisfies Record<string, Scenario>;

export type ScenarioName = keyof typeof SCENARIOS;

export const SCENARIO_NAMES = Object.keys(SCENARIOS) as ScenarioName[];

export function targetOf(scenario: ScenarioName, workers: number): Target {
  return { restarts: 0, ...(workers <= MOST_WORKERS && { ...SCENARIOS[scenario].target, peakMiB: 100 }) };
}

/** The scenarios that these words name. A word is a name, or the start of several, such as `idle`. */
export function selectScenarios(words: readonly string[]): ScenarioName[] {
  const unknown = words.find((word) => word === "" || !SCENARIO_NAMES.some((name) => name.startsWith(word)));
  if (unknown !== undefined) throw new Error(`"${unknown}" is none of ${SCENARIO_NAMES.join(", ")}.`);
  return SCENARIO_NAMES.filter((name) => words.some((word) => name.startsWith(word)));
}
