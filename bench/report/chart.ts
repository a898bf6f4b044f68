/** Time and processes against workers, side by side, on logarithmic axes. */
import type { Row } from "../results.ts";
import type { ScenarioName } from "../targets.ts";
import { figure, inOrder, titleOf } from "./table.ts";

/** The scenarios that could grow with the cluster. The colours are Okabe and Ito's, which most eyes tell apart. */
const COLOURS: Partial<Record<ScenarioName, string>> = {
  "idle-leader": "#0072b2",
  "idle-worker": "#56b4e9",
  admit: "#009e73",
  revoke: "#e69f00",
  hear: "#cc79a7",
  "update-status": "#d55e00",
  takeover: "#555555",
};

const PANEL = { width: 440, left: 65, right: 410, top: 40, bottom: 300 };
const LEGEND = { top: 365, columns: 3, width: 275, lineHeight: 20 };

type Series = readonly [Row, ...Row[]];

function element(name: string, attributes: Record<string, string | number>, content = ""): string {
  const text = Object.entries(attributes).map(([key, value]) => ` ${key}="${value}"`);
  return `<${name}${text.join("")}>${content}</${name}>`;
}

const label = (x: number, y: number, anchor: string, text: string) =>
  element("text", { x, y, "text-anchor": anchor }, text);

const strokeOf = ([{ scenario, subject }]: Series) => ({
  stroke: COLOURS[scenario] ?? "black",
  "stroke-width": 2,
  "stroke-dasharray": subject === "peer" ? "6 4" : "none",
});

/** Maps the span of `domain` onto `from` to `to`. A single value goes in the middle. */
function logScale(domain: readonly number[], from: number, to: number): (value: number) => number {
  const [low, high] = [Math.log(Math.min(...domain)), Math.log(Math.max(...domain))];
  const share = (value: number) => (high === low ? 0.5 : (Math.log(value) - low) / (high - low));
  return (value) => Math.round(from + share(value) * (to - from));
}

/** The powers of ten that enclose the values. */
function decades(values: readonly number[]): number[] {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values))), Math.ceil(Math.log10(Math.max(...values)))];
  return Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
}

function panel(title: string, key: "ms" | "processes", allSeries: readonly Series[]): string[] {
  const { left, right, top, bottom } = PANEL;
  const heightOf = (row: Row) => Math.max(row[key], 1);
  const sizes = [...new Set(allSeries.flat().map(({ workers }) => workers))];
  const ticks = decades(allSeries.flat().map(heightOf));
  const [x, y] = [logScale(sizes, left + 10, right - 10), logScale(ticks, bottom, top)];
  return [
    element("text", { x: left, y: top - 18, "font-weight": "bold" }, title),
    ...ticks.flatMap((tick) => [
      element("line", { x1: left, x2: right, y1: y(tick), y2: y(tick), stroke: "#dddddd" }),
      label(left - 6, y(tick) + 4, "end", figure(tick)),
    ]),
    ...sizes.map((size) => label(x(size), bottom + 18, "middle", figure(size))),
    label((left + right) / 2, bottom + 36, "middle", "Workers"),
    ...allSeries.flatMap((series) => {
      const points = series.map((row) => ({ cx: x(row.workers), cy: y(heightOf(row)) }));
      const line = { points: points.map(({ cx, cy }) => `${cx},${cy}`).join(" "), fill: "none", ...strokeOf(series) };
      return [
        element("polyline", line),
        ...points.map((point) => element("circle", { ...point, r: 3, fill: line.stroke })),
      ];
    }),
  ];
}

function legendEntry(series: Series, index: number): string[] {
  const x = PANEL.left / 2 + (index % LEGEND.columns) * LEGEND.width;
  const y = LEGEND.top + Math.floor(index / LEGEND.columns) * LEGEND.lineHeight;
  return [
    element("line", { x1: x, x2: x + 26, y1: y - 4, y2: y - 4, ...strokeOf(series) }),
    label(x + 32, y, "start", titleOf(series[0])),
  ];
}

export function chart(rows: readonly Row[]): string {
  const byTitle = new Map<string, Series>();
  for (const row of inOrder(rows).filter(({ scenario }) => COLOURS[scenario])) {
    const earlier = byTitle.get(titleOf(row));
    byTitle.set(titleOf(row), earlier ? [...earlier, row] : [row]);
  }
  const series = [...byTitle.values()];
  const [width, height] = [2 * PANEL.width, LEGEND.top + Math.ceil(series.length / LEGEND.columns) * LEGEND.lineHeight];
  const parts = [
    element("title", {}, "The cost of a hook against the number of workers"),
    element("rect", { width, height, fill: "white" }),
    ...panel("Milliseconds", "ms", series),
    element("g", { transform: `translate(${PANEL.width})` }, panel("Processes", "processes", series).join("\n")),
    ...series.flatMap(legendEntry),
  ];
  const root = { xmlns: "http://www.w3.org/2000/svg", viewBox: `0 0 ${width} ${height}`, width, height };
  return `${element("svg", { ...root, "font-family": "sans-serif", "font-size": 12 }, `\n${parts.join("\n")}\n`)}\n`;
}
