/** The leader's report on the whole cluster. What is wrong elsewhere is a warning here, and the facts go in `cluster`. */

import type { Exam } from "../../../juju/doctor/exam.ts";
import { consult, leaderOf, restart } from "../../../juju/doctor/fault.ts";
import { unitAt } from "../../../juju/doctor/relations.ts";
import { type ApiAccess, KubeClient } from "../../../kubernetes/client.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { nodeNameOf } from "../../../kubernetes/doctor/node.ts";
import { nodeOfUser } from "../../../kubernetes/node/name.ts";
import { findSkew, surveyNodes } from "../../../kubernetes/skew.ts";
import { oneLine, some } from "../../../machine/messages.ts";
import { installedSnap } from "../../../machine/snaps.ts";
import { httpsUrl } from "../../../net/url.ts";
import { validityOf } from "../../../pki/certificate.ts";
import { certificatesIn, imminentExpiry } from "../../../pki/flaws.ts";
import { dayOf } from "../../../pki/lifetime.ts";
import type { Identity } from "../../../pki/store.ts";
import { connectToEtcd, etcdCommands, etcdMembers } from "../cluster/etcd.ts";
import type { ControlPlane } from "../declarations.ts";
import { fetchRecoveryKeys } from "../recovery/key.ts";
import { fetchAdvice, whyUnsealed } from "../recovery/seal.ts";

type OwnExam = Exam<ControlPlane>;

const RESULT = "cluster";
const NEARLY_FULL = 0.8;

const mebibytes = (bytes: number) => `${Math.ceil(bytes / 2 ** 20)} MiB`;

/** Such as `1.34.3 on 2, 1.35.0 on 1`. */
function tally(versions: readonly (string | undefined)[]): string {
  const known = [...new Set(versions)].filter(Boolean).sort();
  return known.map((each) => `${each} on ${versions.filter((other) => other === each).length}`).join(", ") || "unknown";
}

/** Members that are away, and alarms, are faults of this unit's own checks. */
export async function surveyEtcd(exam: OwnExam): Promise<void> {
  const { model, want, found, show } = exam;
  const [etcd, [relation]] = [await want(etcdMembers), await model.relations("etcd")];
  if (!etcd || !relation) return;
  const units = await relation.units();
  const members = await Promise.all(
    etcd.map(async (member) => {
      const health = await member.health();
      const metrics = (health && (await member.page("/metrics"))) ?? "";
      const gauge = (name: string) => Number(new RegExp(`^etcd_${name} (\\S+)`, "m").exec(metrics)?.[1] ?? 0);
      return {
        name: unitAt(units, member.server) ?? httpsUrl(member.server),
        health,
        version: /^etcd_server_version\{server_version="([^"]+)"/m.exec(metrics)?.[1],
        size: gauge("mvcc_db_total_size_in_bytes"),
        quota: gauge("server_quota_backend_bytes"),
      };
    }),
  );
  const stateOf = ({ health }: (typeof members)[number]) => (!health ? "down" : health.hasQuorum ? "up" : "no quorum");
  const alarms = new Set(members.flatMap(({ health }) => health?.alarms ?? []));
  const [fullest] = members.filter(({ quota }) => quota > 0).sort((a, b) => b.size / b.quota - a.size / a.quota);
  const size = fullest ? `${mebibytes(fullest.size)} of ${mebibytes(fullest.quota)}` : "unknown";
  show(RESULT, {
    etcd: {
      members: members.map((member) => `${member.name} ${stateOf(member)}`).join(", "),
      versions: tally(members.map(({ version }) => version)),
      alarms: [...alarms].join(", ") || "none",
      size,
    },
  });
  if (!fullest || fullest.size < NEARLY_FULL * fullest.quota || alarms.has("NOSPACE")) return;
  const cause = `etcd is near its quota, where it will take no writes: ${fullest.name} holds ${size}`;
  found({ code: "etcd-nearly-full", cause, mend: (await etcdCommands(exam)).shrink, isMinor: true });
}

export async function surveyBackups(exam: OwnExam): Promise<void> {
  const reports = await exam.relations.etcd.backups();
  const last = reports.flatMap(({ last }) => last ?? []).sort();
  const uploaded = reports.flatMap(({ uploaded }) => uploaded ?? []).sort();
  const hasBucket = reports.some(({ uploaded }) => uploaded !== undefined);
  const facts = {
    scheduled: reports.some(({ isScheduled }) => isScheduled),
    last: last.at(-1) ?? "never",
    uploaded: uploaded.at(-1) ?? (hasBucket ? "not yet" : "never: no copy is kept in a bucket"),
  };
  // An older charm says nothing of its backups.
  exam.show(RESULT, { backups: reports.length > 0 ? facts : { scheduled: "unknown", last: "unknown" } });
  for (const { unit, problem } of reports) {
    const cause = problem && `The backups of ${unit} are in trouble: ${oneLine(problem)}`;
    if (cause) exam.found({ code: "backup-failed", cause, look: consult(unit), isMinor: true });
  }
}

/** A key that has not been fetched is in the status already, and is no fault of the cluster's. */
export async function surveyRecoveryKey(exam: OwnExam): Promise<void> {
  const isFetched = (await fetchRecoveryKeys(exam))?.isFetched;
  const state = isFetched ? "fetched" : `not fetched: ${fetchAdvice(exam)}`;
  exam.show(RESULT, { "recovery-key": (await whyUnsealed(exam)) ?? state });
}

/** `served` has the user of each unit that holds a node's token. */
export async function surveyClusterNodes(exam: OwnExam, admin: ApiAccess, served: ReadonlyMap<string, string>) {
  const { host, model, found, show } = exam;
  const nodes = await surveyNodes(new KubeClient(host, admin));
  const units = new Map([...served].map(([unit, user]) => [nodeOfUser(user) ?? "", unit]));
  units.delete("");
  const listed = (names: readonly string[]) =>
    some(names.map((node) => (units.has(node) ? `${units.get(node)} (${node})` : node)));

  const registered = new Set(nodes.map(({ name }) => name));
  const missing = [...units.keys()].filter((node) => !registered.has(node));
  const unready = nodes.flatMap(({ name, isReady }) => (isReady ? [] : name));
  show(RESULT, {
    nodes: {
      ready: `${nodes.length - unready.length} of ${nodes.length}`,
      "not-ready": listed(unready) || "none",
      missing: listed(missing) || "none",
    },
    versions: {
      "api-server": installedSnap(host, "kube-apiserver")?.version ?? "unknown",
      kubelets: tally(nodes.map(({ version }) => version)),
    },
  });

  if (missing.length > 0) {
    const cause = `No Node is registered for ${listed(missing)}, in spite of its tokens`;
    const mend = restart(unitOf("kubelet"), ...missing.flatMap((node) => units.get(node) ?? []));
    found({ code: "node-missing", cause, mend, isMinor: true });
  }
  // This unit's own Node has a check of its own. Another's status says why, unless its machine is off.
  const others = unready.filter((node) => node !== nodeNameOf(exam));
  if (others.length > 0)
    found({ code: "node-not-ready", cause: `Not Ready: ${listed(others)}`, look: "juju status", isMinor: true });
  const skew = findSkew(nodes).map(({ message }) => message);
  const look = `juju run ${model.unit.name} pre-upgrade-check`;
  if (skew.length > 0) found({ code: "version-skew", cause: `Version skew: ${some(skew, 3)}`, look, isMinor: true });
}

/** What every unit depends on. Each looks after its own certificates, as this one's check of them does. */
export async function surveyCertificates(exam: OwnExam, { ca, server }: Identity): Promise<void> {
  const { host, model, want, found, show } = exam;
  const etcd = await want(connectToEtcd);
  const shared = [
    { key: "ca", what: "The cluster's CA", cert: ca, endpoint: "certificates" },
    { key: "etcd-ca", what: "The CA of etcd", cert: etcd?.ca, endpoint: "etcd" },
    { key: "etcd-client", what: "The client certificate for etcd", cert: etcd?.client.cert, endpoint: "etcd" },
  ];
  const expiries: Record<string, string> = { "api-server": dayOf(validityOf(server.cert).notAfter) };
  for (const { key, what, cert, endpoint } of shared) {
    if (!cert) continue;
    const issuer = await model.appOn(endpoint);
    const look = issuer ? consult(leaderOf(issuer)) : "juju status";
    const first = certificatesIn(cert)[0]?.toString();
    if (!first) {
      found({ code: "bad-certificate", cause: `${what} cannot be read`, look });
      continue;
    }
    expiries[key] = dayOf(validityOf(first).notAfter);
    const end = imminentExpiry(first, host.clock.now());
    if (!end || (cert === ca && key !== "ca")) continue;
    found({ code: "certificate-expiring", cause: `${what} expires at ${end}`, look, isMinor: true });
  }
  show(RESULT, { "certificates-expire": expiries });
}
