import { fingerprint } from "../../machine/fingerprint.ts";
import { type Dashboard, type Panel, SCOPE } from "./catalogue.ts";

/** COS fills in a variable of this name. Any other Grafana offers it as a drop-down. */
const SOURCE_VARIABLE = { name: "prometheusds", label: "Data source", type: "datasource", query: "prometheus" };
const datasource = { type: "prometheus", uid: `\${${SOURCE_VARIABLE.name}}` };

const GRID_WIDTH = 24;
const ON_NEW_TIME_RANGE = 2;

const scoped = (expression: string, labels: readonly string[]) =>
  expression.replaceAll(SCOPE, labels.map((label) => `${label}=~"$${label}"`).join(",") || 'job!=""');

/** Grafana's JSON model of a dashboard. */
export function toGrafana({ title, filters: { labels, from }, rows }: Dashboard, charm: string) {
  const variables = labels.map((name, index) => ({
    name,
    type: "query",
    datasource,
    query: `label_values(${scoped(from, labels.slice(0, index))}, ${name})`,
    refresh: ON_NEW_TIME_RANGE,
    sort: 1,
    // The first names a cluster or a model, and sums over several of those would mean nothing.
    ...(index > 0 && { multi: true, includeAll: true, allValue: ".+", current: { text: "All", value: "$__all" } }),
  }));

  let y = 0;
  const panels = rows.flatMap((row) => {
    const [w, h] = [Math.floor(GRID_WIDTH / row.length), row.every(({ type }) => type === "stat") ? 4 : 8];
    y += h;
    return row.map((panel, column) => ({ ...toPanel(panel, labels), gridPos: { x: column * w, y: y - h, w, h } }));
  });

  return {
    uid: fingerprint(charm, title).slice(0, 40),
    title,
    tags: ["kubernetes", `charm: ${charm}`],
    schemaVersion: 37,
    time: { from: "now-3h", to: "now" },
    refresh: "1m",
    templating: { list: [SOURCE_VARIABLE, ...variables] },
    panels: panels.map((panel, index) => ({ id: index + 1, ...panel })),
  };
}

function toPanel({ type, title, unit, queries }: Panel, labels: readonly string[]) {
  return {
    type,
    title,
    datasource,
    // Grafana's default thresholds would turn any figure over 80 red.
    fieldConfig: { defaults: { unit, min: 0, color: { mode: "palette-classic" } }, overrides: [] },
    targets: Object.entries(queries).map(([legend, query], index) => ({
      refId: String.fromCharCode("A".charCodeAt(0) + index),
      expr: scoped(query, labels),
      legendFormat: legend.replace(/<(\w+)>/g, "{{$1}}"),
      instant: type === "stat",
    })),
  };
}
