/** What stands in the way of an upgrade. */
import { defineAction } from "../../../juju/index.ts";
import { KubeClient } from "../../../kubernetes/client.ts";
import { findSkew, minorNumberOf, surveyNodes } from "../../../kubernetes/skew.ts";
import { installedSnap } from "../../../machine/snaps.ts";
import { httpsUrl } from "../../../net/url.ts";
import { runApiServer } from "../api-server/server.ts";
import { etcdMembers } from "../cluster/etcd.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";

const MOST_LINES = 50;

interface Finding {
  readonly text: string;
  /** Whether to deal with it before the next minor version. */
  readonly isUrgent: boolean;
}

const urgent = (text: string): Finding => ({ text, isUrgent: true });

export const preUpgradeCheck = defineAction({
  description:
    "Report version skew, etcd's health, nodes that are not Ready and deprecated APIs in use. `ready` is true if none stands in the way of the next minor version.",
  async run(context: ControlPlane) {
    const nodes = await surveyNodes(await context.need(runApiServer));
    const next = minorNumberOf(installedSnap(context.host, "kube-apiserver")?.version ?? "") + 1;
    const findings = {
      "version-skew": findSkew(nodes).map(({ message }) => urgent(message)),
      etcd: await checkEtcd(context),
      "unready-nodes": nodes.flatMap(({ name, isReady }) => (isReady ? [] : urgent(name))),
      "deprecated-apis": await findDeprecatedApis(context, next),
    };
    const isReady = !Object.values(findings)
      .flat()
      .some(({ isUrgent }) => isUrgent);
    return { ready: isReady, ...Object.fromEntries(Object.entries(findings).map(([key, each]) => [key, show(each)])) };
  },
});

function show(findings: readonly Finding[]): string {
  const lines = [...new Set(findings.map(({ text }) => text))];
  const more = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return [...lines.slice(0, MOST_LINES), ...more].join("\n") || "ok";
}

export async function checkEtcd({ need }: ControlPlane): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const member of await need(etcdMembers)) {
    const health = await member.health();
    if (!health?.hasQuorum || health.alarms.length > 0)
      findings.push(urgent(`${httpsUrl(member.server)} ${health ? "is not healthy" : "does not answer"}`));
  }
  return findings;
}

/** Each API server knows only what it has been asked since it started. */
export async function findDeprecatedApis({ host, relations, need }: ControlPlane, next: number): Promise<Finding[]> {
  const { admin } = await need(obtainOwnAccess);
  const findings: Finding[] = [];
  for (const { unit, apiServer } of await relations.peer.everyone()) {
    const metrics = apiServer && (await new KubeClient(host, { ...admin, server: apiServer }).text("/metrics"));
    if (metrics === undefined) findings.push(urgent(`the API server of ${unit} does not answer`));
    for (const [labels] of metrics?.matchAll(/(?<=^apiserver_requested_deprecated_apis\{).*(?=\} 1$)/gm) ?? []) {
      const label = (name: string) => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1];
      const [api, removal] = [
        ["group", "version", "resource"].map(label).filter(Boolean).join("/"),
        label("removed_release"),
      ];
      const text = removal ? `${api}, which ${removal} removes` : `${api}, with no removal planned`;
      findings.push({ text, isUrgent: minorNumberOf(removal ?? "") <= next });
    }
  }
  return findings;
}
