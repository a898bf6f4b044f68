/** Real Prometheus in the place of Grafana Agent: a subordinate that scrapes and evaluates what its principal offers. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { cached } from "../../../lab/src/supplies/cache.ts";
import { extractPackage, SUITE } from "../../../lab/src/supplies/debian.ts";
import { juju, onUnit } from "./lab.ts";

const API = "http://127.0.0.1:9090/api/v1";

/** A folder with Debian's prometheus and promtool. */
function supplyPrometheus() {
  return cached({
    name: "prometheus",
    inputs: SUITE,
    async build(out, scratch) {
      await extractPackage("prometheus", join(scratch, "files"), scratch);
      await execa("mv", ["prometheus", "promtool", out], { cwd: join(scratch, "files/usr/bin") });
    },
  });
}

/** Like the agent, it labels every target with its principal's topology. */
const CONFIGURE = `#!/usr/bin/python3
import json, os
offer = json.load(open("offer.json"))
unit = os.environ["JUJU_PRINCIPAL_UNIT"]
for job in offer["metrics_scrape_jobs"]:
    job["static_configs"][0]["labels"].update(juju_model=os.environ["JUJU_MODEL_NAME"],
        juju_model_uuid=os.environ["JUJU_MODEL_UUID"], juju_application=unit.split("/")[0], juju_unit=unit)
    # The agent takes a CA as text, which Debian's Prometheus is too old for.
    if "tls_config" in job:
        with open("ca.crt", "w") as file: file.write(job["tls_config"].pop("ca"))
        job["tls_config"]["ca_file"] = "ca.crt"
json.dump(offer["metrics_alert_rules"], open("rules.json", "w"))
json.dump({"global": {"scrape_interval": "4s", "evaluation_interval": "4s"}, "rule_files": ["rules.json"],
    "scrape_configs": offer["metrics_scrape_jobs"]}, open("prometheus.json", "w"))
`;

const DISPATCH = `#!/bin/sh -e
case $JUJU_DISPATCH_PATH in
*/cos-agent-relation-changed)
  relation-get config >offer.json
  grep -q . offer.json || exit 0
  ./configure
  [ -e prometheus ] || install "$(resource-get prometheus)" prometheus
  systemctl stop prometheus 2>/dev/null || true
  systemd-run --unit=prometheus --collect --same-dir ./prometheus --config.file=prometheus.json \\
    --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090
  status-set active Scraping ;;
*/stop) systemctl stop prometheus || true ;;
esac
`;

export async function deployPrometheus(app: string, scratch: string) {
  const archive = await writeCharm(join(scratch, "prometheus.charm"), {
    "metadata.yaml": {
      name: "prometheus",
      summary: "Prometheus as a COS agent",
      description: "For tests.",
      subordinate: true,
      requires: { "cos-agent": { interface: "cos_agent", scope: "container" } },
      resources: { prometheus: { type: "file", filename: "prometheus", description: "The program." } },
    },
    dispatch: DISPATCH,
    configure: CONFIGURE,
  });
  await juju("deploy", archive, app, `--resource=prometheus=${await supplyPrometheus()}/prometheus`);
}

export const offerTo = async (agent: string) => JSON.parse(await onUnit(agent, "cat offer.json"));

/** The answer of an agent's Prometheus to each path. */
export async function ask(agent: string, ...paths: string[]) {
  const urls = paths.map((path) => `'${API}/${path}'`).join(" ");
  const lines = await onUnit(agent, `curl --silent --show-error --globoff --write-out '\\n' ${urls}`);
  return lines
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export const query = (expression: string) => `query?${new URLSearchParams({ query: expression })}`;

export async function checkRules(rules: object, scratch: string) {
  const file = join(scratch, "rules.json");
  await writeFile(file, JSON.stringify(rules));
  return (await execa(join(await supplyPrometheus(), "promtool"), ["check", "rules", "--lint-fatal", file])).stdout;
}

/** Every expression of an offer's dashboards, with each drop-down on "All". */
export async function dashboardQueries({ dashboards }) {
  const queries: string[] = [];
  for (const packed of dashboards) {
    const { stdout } = await execa("xz", ["--decompress"], { input: Buffer.from(packed, "base64") });
    const { panels, templating } = JSON.parse(stdout);
    queries.push(...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)));
    for (const { query } of templating.list) {
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query) ?? [];
      if (series) queries.push(`count by (${label}) (${series.replace("}", `,${label}!=""}`)})`);
    }
  }
  return queries.map((expression) => expression.replace(/"\$\w+"/g, '".+"'));
}

export const metricsIn = (expression: string) => expression.match(/\w+(?=\{)/g) ?? [];
