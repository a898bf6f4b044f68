import { joinHostPort } from "../../../net/url.ts";
import { obtainCertificates } from "../daemon/identity.ts";
import type { Etcd } from "../declarations.ts";
import { serveClients } from "../member/clients.ts";

export async function offerMetrics({ model, relations, need }: Etcd): Promise<void> {
  if (!(await model.unit.isLeader())) return relations.prometheus.withdraw();
  const targets = (await need(serveClients)).map(joinHostPort);
  const { ca, client } = await need(obtainCertificates);
  await relations.prometheus.publish({ name: "etcd", targets, ca, client });
}

export async function offerDashboard({ model, relations }: Etcd): Promise<void> {
  if (!(await model.unit.isLeader())) return relations.grafana.withdraw();
  if (!(await relations.grafana.isRelated())) return;
  await relations.grafana.publish("etcd", dashboardFor(await relations.prometheus.datasource()));
}

const JOB = '{job=~"etcd.*"}';

const slowest = (histogram: string) =>
  `histogram_quantile(0.99, sum by (instance, le) (rate(${histogram}_bucket${JOB}[5m])))`;

const PANELS = [
  ["Has a leader", "short", `etcd_server_has_leader${JOB}`],
  ["Elections in the last hour", "short", `increase(etcd_server_leader_changes_seen_total${JOB}[1h])`],
  ["Quota used", "percentunit", `etcd_mvcc_db_total_size_in_bytes${JOB} / etcd_server_quota_backend_bytes${JOB}`],
  [
    "Space that defrag would free",
    "bytes",
    `etcd_mvcc_db_total_size_in_bytes${JOB} - etcd_mvcc_db_total_size_in_use_in_bytes${JOB}`,
  ],
  ["Log sync, 99th percentile", "s", slowest("etcd_disk_wal_fsync_duration_seconds")],
  ["Database commit, 99th percentile", "s", slowest("etcd_disk_backend_commit_duration_seconds")],
  ["Failed proposals", "ops", `rate(etcd_server_proposals_failed_total${JOB}[5m])`],
  ["Memory", "bytes", `process_resident_memory_bytes${JOB}`],
] as const;

/** With `graph` panels, since the grafana charm may run a release that is too old for `timeseries`. */
function dashboardFor(datasource: string | undefined): object {
  const current = datasource && { current: { text: datasource, value: datasource } };
  return {
    title: "etcd",
    schemaVersion: 16,
    refresh: "1m",
    time: { from: "now-6h", to: "now" },
    templating: { list: [{ name: "source", type: "datasource", query: "prometheus", ...current }] },
    panels: PANELS.map(([title, format, expr], index) => ({
      id: index + 1,
      type: "graph",
      title,
      datasource: "$source",
      gridPos: { x: 12 * (index % 2), y: 8 * Math.floor(index / 2), w: 12, h: 8 },
      targets: [{ refId: "A", expr, legendFormat: "{{instance}}" }],
      yaxes: [{ format, min: 0 }, { show: false }],
    })),
  };
}
