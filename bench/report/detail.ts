import type { MeasuredHook } from "../controller/metered-agents.ts";
import type { Observation } from "../scenarios.ts";

/** Above this, lines that differ only in numbers and ids are counted instead of listed. */
const MOST_LINES = 40;

export function condense(lines: readonly string[]): string[] {
  if (lines.length <= MOST_LINES) return [...lines];
  const counts = new Map<string, number>();
  for (const line of lines) {
    const shape = line.replace(/\b(?=[a-z]*\d)[a-z0-9]+\b/gi, "#");
    counts.set(shape, (counts.get(shape) ?? 0) + 1);
  }
  return Array.from(counts, ([shape, count]) => `${count} x ${shape}`);
}

function summary({ unit, hook, ms, processes, requests, relationBytes, restarts, peakMiB }: MeasuredHook): string {
  const counts = `${processes.length} processes, ${requests.length} requests, ${relationBytes} bytes`;
  const restarted = restarts.length > 0 ? `, restarted ${restarts.join(" ")}` : "";
  return `${unit} ${hook}: ${ms.toFixed(0)} ms, ${counts}, ${peakMiB.toFixed(0)} MiB${restarted}`;
}

/** Every hook that woke, in order, with what the measured ones ran and asked. */
export function describeObservation({ scenario, measured, woken }: Observation, workers: number): string {
  const details = ({ processes, requests }: MeasuredHook) => [
    ...condense(processes).map((line) => `      $ ${line}`),
    ...condense(requests).map((line) => `      > ${line}`),
  ];
  const lines = woken.flatMap((hook) =>
    measured.includes(hook) ? [`  * ${summary(hook)}`, ...details(hook)] : `    ${summary(hook)}`,
  );
  return [`${scenario}, ${workers} workers`, ...lines].join("\n");
}
