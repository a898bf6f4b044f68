import { joinHostPort } from "../../../net/url.ts";
import { serveClients } from "../clients.ts";
import type { Etcd } from "../declarations.ts";
import { obtainCertificates } from "../identity.ts";

export async function offerMetrics({ model, relations, need }: Etcd): Promise<void> {
  if (!(await model.unit.isLeader())) return relations.prometheus.withdraw();
  const targets = (await need(serveClients)).map(joinHostPort);
  const { ca, client } = await need(obtainCertificates);
  await relations.prometheus.publish({ name: "etcd", targets, ca, client });
}

export async function offerDashboard({ model, relations }: Etcd): Promise<void> {
  if (!(await model.unit.isLeader())) return relations.grafana.withdraw();
  if (!(await relations.grafana.isRelated())) return;
  const { dashboardFor } = await import("./dashboard.ts");
  await relations.grafana.publish("etcd", dashboardFor(await relations.prometheus.datasource()));
}
