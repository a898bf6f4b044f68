/** A catalogue as the agent takes it. */
import * as v from "valibot";
import type { BoundEndpoint, Model } from "../../juju/index.ts";
import { runTo } from "../../machine/command.ts";
import { fingerprint } from "../../machine/fingerprint.ts";
import { StoredRecord } from "../../machine/record.ts";
import { type Catalogue, SCOPE } from "./catalogue.ts";
import { toGrafana } from "./grafana.ts";

export async function encodeCatalogue(endpoint: BoundEndpoint, { alerts, dashboards }: Catalogue) {
  const { model } = endpoint;
  const documents = dashboards.map((dashboard) => JSON.stringify(toGrafana(dashboard, model.charmName)));
  return { groups: ruleGroups(model, alerts), dashboards: await compress(endpoint, documents) };
}

/** Named and labelled as Canonical's library does it, since COS tells applications' rules apart by that. */
function ruleGroups({ name: model, uuid, app, charmName }: Model, alerts: Catalogue["alerts"]) {
  const topology = { juju_model: model, juju_model_uuid: uuid, juju_application: app.name };
  const matchers = Object.entries(topology).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  return Object.entries(alerts).map(([group, members]) => ({
    name: [model, uuid.slice(0, 8), app.name, group, "alerts"].join("_").replace(/\W/g, "_"),
    rules: members.map((alert) => ({
      alert: alert.name,
      expr: alert.when.replaceAll(SCOPE, matchers.join(",")),
      for: alert.for,
      labels: { severity: alert.severity, ...topology, juju_charm: charmName },
      annotations: { summary: alert.summary.replace(/<(\w+)>/g, "{{ $$labels.$1 }}") },
    })),
  }));
}

/** Node has no xz, so the machine's is run, once for each new text. */
async function compress({ host, model }: BoundEndpoint, documents: readonly string[]): Promise<string[]> {
  const record = new StoredRecord(host.files, `${model.stateDir}/dashboards.json`, 1, v.record(v.string(), v.string()));
  const earlier = record.read() ?? {};
  const packed: Record<string, string> = {};
  for (const input of documents) {
    const digest = fingerprint(input);
    const command = ["bash", "-o", "pipefail", "-c", "xz -1 | base64 --wrap=0"] as const;
    packed[digest] = earlier[digest] ?? (await runTo("compress a dashboard", host, command, { input }));
  }
  record.write(packed);
  return Object.values(packed);
}
