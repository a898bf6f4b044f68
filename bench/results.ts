import type { Timing } from "./controller/stopwatch.ts";
import type { Observation } from "./scenarios.ts";
import { type ScenarioName, type Target, targetOf } from "./targets.ts";

export interface Cost {
  readonly ms: number;
  readonly processes: number;
  readonly requests: number;
  readonly relationBytes: number;
  readonly restarts: number;
  readonly peakMiB: number;
  /** How many hooks the change woke on real units. */
  readonly hooksWoken: number;
}

export interface Case {
  /** Whose control plane it was: this project's, or the one given as `--peer`. */
  readonly subject: "ours" | "peer";
  readonly scenario: ScenarioName;
  readonly workers: number;
}

/** Medians, but for restarts: one in any run is one too many, so that is the most seen. */
export interface Row extends Case, Cost {
  /** Time, in starts of the empty script. */
  readonly starts: number;
  readonly emptyScript: { readonly ms: number; readonly peakMiB: number };
  readonly target: Target;
  readonly samples: readonly Cost[];
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (index: number) => sorted[index] ?? Number.NaN;
  return (at((sorted.length - 1) >> 1) + at(sorted.length >> 1)) / 2;
}

const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

export function costOf({ scenario, measured, woken }: Observation): Cost {
  if (measured.length === 0) throw new Error(`The hook that "${scenario}" measures did not run.`);
  return {
    ms: sum(measured.map(({ ms }) => ms)),
    processes: sum(measured.map(({ processes }) => processes.length)),
    requests: sum(measured.map(({ requests }) => requests.length)),
    relationBytes: sum(measured.map(({ relationBytes }) => relationBytes)),
    restarts: sum(woken.map(({ restarts }) => restarts.length)),
    peakMiB: Math.max(...measured.map(({ peakMiB }) => peakMiB)),
    hooksWoken: woken.length,
  };
}

export function summarize(which: Case, samples: readonly Cost[], emptyScripts: readonly Timing[]): Row {
  const middle = (key: keyof Cost) => median(samples.map((sample) => sample[key]));
  const emptyScript = {
    ms: median(emptyScripts.map(({ ms }) => ms)),
    peakMiB: median(emptyScripts.map(({ peakMiB }) => peakMiB)),
  };
  return {
    ...which,
    ms: middle("ms"),
    starts: middle("ms") / emptyScript.ms,
    processes: middle("processes"),
    requests: middle("requests"),
    relationBytes: middle("relationBytes"),
    restarts: Math.max(...samples.map(({ restarts }) => restarts)),
    peakMiB: middle("peakMiB"),
    hooksWoken: middle("hooksWoken"),
    emptyScript,
    target: which.subject === "ours" ? targetOf(which.scenario, which.workers) : {},
    samples,
  };
}

export const isMissed = (row: Row, key: keyof Target): boolean =>
  row[key] > (row.target[key] ?? Number.POSITIVE_INFINITY);
