import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CONTROL_PLANE, WORKER } from "../../../lab/src/names.ts";
import { BUSYBOX } from "../support/kubernetes.ts";
import { create, eventually, juju, kubectl, onUnit } from "../support/lab.ts";
import { hostnameOf, status, units } from "../support/model.ts";
import {
  ask,
  checkRules,
  dashboardQueries,
  deployPrometheus,
  metricsIn,
  offerTo,
  query,
} from "../support/prometheus.ts";
import { useScratchFolder } from "../support/setup.ts";

const AGENT = "prometheus";
const STATE_METRICS = "kube-state-metrics";

/**
 * The lab has no kube-state-metrics. This pod answers behind its Service, which proves the job's path and rights but
 * none of the `kube_*` names. Its CPU limit and its failing probe make the kubelet report on both.
 */
const standIn = (node: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: STATE_METRICS, namespace: "kube-system", labels: { "k8s-app": STATE_METRICS } },
  spec: {
    nodeSelector: { "kubernetes.io/hostname": node },
    tolerations: [{ operator: "Exists" }],
    terminationGracePeriodSeconds: 0,
    containers: [
      {
        name: "web",
        ...BUSYBOX,
        command: ["sh", "-c", "echo stand_in 1 >/tmp/metrics && exec httpd -f -p 8080 -h /tmp"],
        resources: { limits: { cpu: "100m" } },
        livenessProbe: { tcpSocket: { port: 1 }, periodSeconds: 2, failureThreshold: 10_000 },
      },
    ],
  },
});

const isFromStateMetrics = (metric: string) => metric.startsWith("kube_");
/** Reported only a minute after a volume is mounted. */
const isOfVolumes = (metric: string) => metric.startsWith("kubelet_volume_stats_");
const isLive = (metric: string) => !isFromStateMetrics(metric) && !isOfVolumes(metric);

export function describeMonitoring() {
  describe("cos-agent, with real Prometheus", () => {
    const scratch = useScratchFolder();
    const agents = {};
    const offers = {};
    const alertsOf = (app: string) => offers[app].metrics_alert_rules.groups.flatMap(({ rules }) => rules);

    beforeAll(async () => {
      await Promise.all([create(standIn(await hostnameOf(`${CONTROL_PLANE}/0`))), deployPrometheus(AGENT, scratch)]);
      // The control plane would wait for a system pod that it saw starting.
      await kubectl("wait", "--namespace=kube-system", "--for=condition=Ready", "--timeout=5m", `pod/${STATE_METRICS}`);
      await Promise.all([CONTROL_PLANE, WORKER].map((app) => juju("integrate", `${app}:cos-agent`, AGENT)));
      for (const app of [CONTROL_PLANE, WORKER]) {
        await eventually(async () => {
          const [, { subordinates }] = Object.entries(await units()).find(([name]) => name.startsWith(`${app}/`));
          agents[app] = Object.keys(subordinates).find((name) => name.startsWith(`${AGENT}/`));
          expect(subordinates[agents[app]]["workload-status"].message).toBe("Scraping");
        });
        offers[app] = await offerTo(agents[app]);
      }
    });

    afterAll(async () => {
      await kubectl("delete", "--namespace=kube-system", `pod/${STATE_METRICS}`);
      await juju("remove-application", "--no-prompt", AGENT);
      await eventually(async () => expect((await status()).applications).not.toHaveProperty(AGENT));
    });

    test.each([
      [CONTROL_PLANE, 9],
      [WORKER, 5],
    ])("%s: all %i targets are up, promtool passes its rules, and none finds a daemon down", async (app, count) => {
      expect(await checkRules(offers[app].metrics_alert_rules, scratch)).toContain(
        `${alertsOf(app).length} rules found`,
      );
      await eventually(async () => {
        const [targets, rules] = await ask(agents[app], "targets", "rules");
        const problems = targets.data.activeTargets.map(({ health, lastError }) => lastError || health);
        expect(problems).toEqual(Array(count).fill("up"));
        const states = rules.data.groups.flatMap(({ rules }) => rules).map(({ health, name }) => [name, health]);
        expect(states.filter(([, health]) => health !== "ok")).toEqual([]);
        const absences = alertsOf(app).filter(({ alert }) => alert.endsWith("Down"));
        const answers = await ask(agents[app], ...absences.map(({ expr }) => query(expr)));
        expect(answers.flatMap(({ data }) => data.result)).toEqual([]);
      });
    });

    test("every expression evaluates, on metrics that the daemons have, and every panel on them has data", async () => {
      const panels = await dashboardQueries(offers[CONTROL_PLANE]);
      const expressions = [...panels, ...[CONTROL_PLANE, WORKER].flatMap(alertsOf).map(({ expr }) => expr)];
      const metrics = [...new Set(expressions.flatMap(metricsIn))];
      await eventually(async () => {
        const [names, ...answers] = await ask(agents[CONTROL_PLANE], "label/__name__/values", ...panels.map(query));
        expect(answers.flatMap(({ error }) => error ?? [])).toEqual([]);
        expect(metrics.filter((metric) => isLive(metric) && !names.data.includes(metric))).toEqual([]);
        expect(
          panels.filter((panel, n) => metricsIn(panel).every(isLive) && answers[n].data.result.length === 0),
        ).toEqual([]);
      });

      const suffixes = metrics.filter(isOfVolumes).map((metric) => metric.replace("kubelet_", ""));
      const script = `for name in ${suffixes.join(" ")}; do grep -qF $name /proc/$(pgrep -x kubelet)/exe || echo $name; done`;
      expect([suffixes.length > 0, await onUnit(agents[WORKER], script)]).toEqual([true, ""]);
    });

    test("a node's monitoring token reaches no other Service", async () => {
      const { authorization } = offers[WORKER].metrics_scrape_jobs.at(-1);
      const path = "/api/v1/namespaces/kube-system/services/kube-dns:9153/proxy/metrics";
      await expect(kubectl("get", `--raw=${path}`, `--token=${authorization.credentials}`)).rejects.toThrow(
        "Forbidden",
      );
    });
  });
}
