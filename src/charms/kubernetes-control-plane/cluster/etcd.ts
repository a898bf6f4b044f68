import * as v from "valibot";
import type { EtcdConnection } from "../../../interfaces/etcd.ts";
import { consult, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { blocked, observe, readJson, type Unmet, waiting } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { ensureFile, PRIVATE, PUBLIC } from "../../../machine/files.ts";
import type { Host, HttpRequest } from "../../../machine/host.ts";
import { tryRequest } from "../../../machine/http.ts";
import { poll } from "../../../machine/poll.ts";
import { StoredRecord } from "../../../machine/record.ts";
import { httpsUrl, type Server } from "../../../net/url.ts";
import type { ControlPlane } from "../declarations.ts";
import { ETCD_TLS } from "../paths.ts";

const JOINING_PATIENCE_MS = 3 * 60_000;
/** Long enough for the members to elect a new leader. */
const ELECTION_MS = 10_000;

export const ETCD_CLIENT = { cert: `${ETCD_TLS}/client-cert.pem`, key: `${ETCD_TLS}/client-key.pem` };

/** Each member that joins etcd restarts every API server, so a new one gives those that are on their way a moment. */
export async function connectToEtcd({ host, model, relations }: ControlPlane): Promise<EtcdConnection> {
  const connection = await relations.etcd.connection();
  if (model.isReadOnly || configuredFlag(host, "kube-apiserver", "etcd-servers")) return connection;

  const joined = connection.servers.length;
  const planned = (await model.goalStateIfKnown())?.plannedUnitsOn("etcd").length ?? 0;
  if (joined >= planned) return connection;
  const firstSeen = new StoredRecord(host.files, `${model.stateDir}/etcd-first-seen.json`, 1, v.number());
  const now = host.clock.now().getTime();
  const since = firstSeen.read() ?? now;
  firstSeen.write(since);
  if (now - since >= JOINING_PATIENCE_MS) return connection;
  throw waiting(`Waiting for etcd, where ${joined} of ${planned} members have joined`);
}

/** The API server reads this pair for each connection, as it does its own, so a renewal restarts nothing. */
export async function installEtcdClient({ host, need }: ControlPlane): Promise<void> {
  const { client } = await need(connectToEtcd);
  ensureFile(host.files, { path: ETCD_CLIENT.key, content: client.key, mode: PRIVATE });
  ensureFile(host.files, { path: ETCD_CLIENT.cert, content: client.cert, mode: PUBLIC });
}

export function askMember(host: Host, { ca, client }: EtcdConnection, server: Server, path: string, body?: string) {
  const request: HttpRequest = { method: body ? "POST" : "GET", url: httpsUrl(server) + path, body, timeoutMs: 3000 };
  return tryRequest(host, { ...request, tls: { ca, ...client } });
}

export interface MemberHealth {
  readonly hasQuorum: boolean;
  /** The whole cluster's. While there is one, it takes no writes. */
  readonly alarms: readonly string[];
}

const statusSchema = v.object({ leader: v.optional(v.string()), errors: v.optional(v.array(v.string()), []) });
const healthSchema = v.object({ health: v.string(), reason: v.optional(v.string(), "") });

const alarmsIn = (text: string) => [...new Set(text.match(/(?<=alarm[: ])[A-Z]+/gi))];

/** Undefined if the member does not answer. */
export async function healthOf(host: Host, etcd: EtcdConnection, server: Server): Promise<MemberHealth | undefined> {
  const answer = await askMember(host, etcd, server, "/v3/maintenance/status", "{}");
  if (answer?.status !== 404) {
    const status = answer?.status === 200 ? readJson(statusSchema, answer.body) : undefined;
    return status && { hasQuorum: !!status.leader, alarms: alarmsIn(status.errors.join()) };
  }
  // The Python charm's etcd has no JSON gateway. This page says less: before 3.5, an alarm looks like a lost quorum.
  const page = readJson(healthSchema, (await askMember(host, etcd, server, "/health"))?.body);
  const alarms = alarmsIn(page?.reason ?? "");
  return page && { hasQuorum: page.health === "true" || alarms.length > 0, alarms };
}

/** An API server says that it is ready for as long as it can read, so etcd itself is asked. */
export async function requireEtcdWrites(context: ControlPlane): Promise<void> {
  const { host, model, need } = context;
  const etcd = await need(connectToEtcd);
  async function askQuorum(): Promise<MemberHealth | undefined> {
    for (const server of etcd.servers) {
      const health = await healthOf(host, etcd, server);
      if (health?.hasQuorum) return health;
    }
    return undefined;
  }
  await observe(context, { on: ["etcd takes writes", etcd.servers], isVital: true }, async () => {
    const health = await poll(host.clock, model.isReadOnly ? 0 : ELECTION_MS, askQuorum);
    if (!health || health.alarms.length > 0) throw await faultOf(context, health?.alarms ?? []);
  });
}

async function faultOf(context: ControlPlane, alarms: readonly string[]): Promise<Unmet> {
  const { leader, shrink } = await etcdCommands(context);
  const details = { subject: "etcd-writes", isBrief: true, look: consult(leader) };
  if (alarms.length === 0)
    return waiting("etcd takes no writes: no member is healthy and has a quorum", { ...details, code: "no-quorum" });
  if (alarms.join() !== "NOSPACE")
    return blocked(`etcd takes no writes: it has raised the alarm ${alarms.join()}`, {
      ...details,
      code: "etcd-alarm",
    });
  const mend = [shrink, `juju run ${leader} alarm-disarm`, reconcile(context.model.unit.name)].join(" && ");
  const cause = "etcd takes no writes: it has reached its quota (alarm NOSPACE)";
  return blocked(cause, { ...details, code: "etcd-full", mend });
}

/** For advice. Members `shrink` one at a time, since one serves nobody while it defragments. */
export async function etcdCommands({ model }: ControlPlane): Promise<{ leader: string; shrink: string }> {
  const [relation] = await model.relations("etcd");
  const units = (await relation?.unitNames()) ?? [];
  const leader = leaderOf(units[0] ?? "etcd");
  const actions = [`${leader} compact`, ...units.map((unit) => `${unit} defrag`)];
  return { leader, shrink: actions.map((action) => `juju run ${action} --wait=20m`).join(" && ") };
}
