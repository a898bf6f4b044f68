import { isMissed, type Row } from "../results.ts";
import { SCENARIO_NAMES, SCENARIOS, type Target } from "../targets.ts";

export const figure = (value: number, digits = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const titleOf = ({ scenario, subject }: Row): string =>
  SCENARIOS[scenario].title + (subject === "peer" ? " (peer)" : "");

function againstTarget(row: Row, key: keyof Target, digits = 0): string {
  const target = row.target[key];
  return `${isMissed(row, key) ? "! " : ""}${figure(row[key], digits)}${target === undefined ? "" : ` (${target})`}`;
}

function timesOurs({ subject, scenario, workers, ms }: Row, rows: readonly Row[]): string {
  const ours = rows.find((row) => row.subject === "ours" && row.scenario === scenario && row.workers === workers);
  return subject === "peer" && ours ? figure(ms / ours.ms, 1) : "";
}

const COLUMNS: Record<string, (row: Row, rows: readonly Row[]) => string> = {
  Scenario: titleOf,
  Workers: ({ workers }) => figure(workers),
  ms: ({ ms }) => figure(ms),
  "Empty ms": ({ emptyScript }) => figure(emptyScript.ms),
  "Node starts": (row) => againstTarget(row, "starts", 1),
  Processes: (row) => againstTarget(row, "processes"),
  Requests: ({ requests }) => figure(requests),
  "Bytes set": ({ relationBytes }) => figure(relationBytes),
  Restarts: (row) => againstTarget(row, "restarts"),
  "Peak MiB": (row) => againstTarget(row, "peakMiB"),
  "Empty MiB": ({ emptyScript }) => figure(emptyScript.peakMiB),
  "Times ours": timesOurs,
};

export function inOrder(rows: readonly Row[]): Row[] {
  const rank = ({ scenario, subject }: Row) => 2 * SCENARIO_NAMES.indexOf(scenario) + Number(subject === "peer");
  return rows.toSorted((a, b) => rank(a) - rank(b) || a.workers - b.workers);
}

/** In Markdown, padded so that it reads well in a terminal too. An empty column is left out. */
export function table(rows: readonly Row[]): string {
  const columns = Object.entries(COLUMNS).flatMap(([heading, cellOf], index) => {
    const cells = inOrder(rows).map((row) => cellOf(row, rows));
    if (!cells.some(Boolean)) return [];
    const width = Math.max(heading.length, 3, ...cells.map(({ length }) => length));
    const pad = (text: string) => (index === 0 ? text.padEnd(width) : text.padStart(width));
    return [[pad(heading), (index === 0 ? "" : ":").padStart(width, "-"), ...cells.map(pad)]];
  });
  return (columns[0] ?? []).map((_, line) => `| ${columns.map((cells) => cells[line]).join(" | ")} |`).join("\n");
}
