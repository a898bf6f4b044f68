import { posix } from "node:path";
import * as v from "valibot";
import type { EtcdConnection } from "../../../interfaces/etcd.ts";
import { ELECTION_MS, EtcdApi, EtcdError, NoGateway } from "../../../interfaces/etcd-client.ts";
import { consult, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { blocked, observe, type Unmet, unitRecord, waiting } from "../../../juju/index.ts";
import { hasApiServer } from "../../../kubernetes/component.ts";
import { valueIn } from "../../../kubernetes/settings/extra.ts";
import { ensureFile, PRIVATE, PUBLIC } from "../../../machine/files.ts";
import { poll } from "../../../machine/poll.ts";
import type { ControlPlane } from "../declarations.ts";
import { ETCD_TLS } from "../paths.ts";

const JOINING_PATIENCE_MS = 3 * 60_000;

export const ETCD_CLIENT = { cert: `${ETCD_TLS}/client-cert.pem`, key: `${ETCD_TLS}/client-key.pem` };

/** Each member that joins etcd restarts every API server, so a new one gives those that are on their way a moment. */
export async function connectToEtcd({ host, model, relations }: ControlPlane): Promise<EtcdConnection> {
  const connection = await relations.etcd.connection();
  if (model.isReadOnly || hasApiServer(host)) return connection;

  const joined = connection.servers.length;
  const planned = (await model.goalStateIfKnown())?.plannedUnitsOn("etcd").length ?? 0;
  if (joined >= planned) return connection;
  const firstSeen = unitRecord({ host, model }, "etcd-first-seen", v.number());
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

/** Every node has the pod network's pair, so etcd has to know which of its clients that is. */
export async function namePodNetworks({ model, relations }: ControlPlane): Promise<void> {
  if (!(await model.unit.isLeader())) return;
  const apps = await Promise.all((await model.relations("cni")).map((relation) => relation.appName()));
  await relations.etcd.namePodNetworks(apps.flatMap((app) => app ?? []).sort());
}

export async function etcdMembers({ host, need }: ControlPlane): Promise<EtcdApi[]> {
  const etcd = await need(connectToEtcd);
  return etcd.servers.map((server) => new EtcdApi(host, etcd, server));
}

/** An API server says that it is ready for as long as it can read, so etcd itself is asked. */
export async function requireEtcdWrites(context: ControlPlane): Promise<void> {
  const { host, model, need } = context;
  const members = await need(etcdMembers);
  async function askQuorum() {
    for (const member of members) {
      const health = await member.health();
      if (health?.hasQuorum) return health;
    }
    return undefined;
  }
  await observe(
    context,
    { on: ["etcd takes writes", members.map(({ server }) => server)], isVital: true },
    async () => {
      const health = await poll(host.clock, model.isReadOnly ? 0 : ELECTION_MS, askQuorum);
      if (!health || health.alarms.length > 0) throw await faultOf(context, health?.alarms ?? []);
    },
  );
}

/** Asks each member in turn, until one does as it is asked. Undefined if they run the Python charm. */
export async function askEtcd<T>(context: ControlPlane, ask: (member: EtcdApi) => Promise<T>): Promise<T | undefined> {
  const failures: EtcdError[] = [];
  await context.need(requireEtcdWrites);
  for (const member of await context.need(etcdMembers)) {
    try {
      return await ask(member);
    } catch (error) {
      if (!(error instanceof EtcdError)) throw error;
      failures.push(error);
    }
  }
  if (failures.some((failure) => failure instanceof NoGateway)) return undefined;
  throw waiting(`Waiting for etcd: ${failures[0]?.message}`, { subject: "etcd-writes" });
}

/** The API servers' `etcd-prefix`, unless it is the usual one. */
export function prefixOf({ options }: ControlPlane): string | undefined {
  const prefix = posix.resolve("/", valueIn(options["api-extra-args"], "etcd-prefix") ?? "registry");
  return prefix === "/registry" ? undefined : prefix;
}

/** Whether no API server is known to have stored anything there. */
export async function isEtcdBlank(context: ControlPlane): Promise<boolean> {
  const key = posix.join(prefixOf(context) ?? "/registry", "namespaces/kube-system");
  return !!(await askEtcd(context, async (etcd) => (await etcd.get(key)) === undefined));
}

/** Kubelets stop every pod that the API server does not know, so a cluster that has run does not move to an empty etcd. */
export async function refuseEmptyEtcd(context: ControlPlane): Promise<void> {
  const { model, relations } = context;
  const [relation] = await model.relations("etcd");
  const accepted = unitRecord(context, "etcd-relation", v.number());
  if (!relation || relation.id === accepted.read()) return;
  if ((await hasRun(relations)) && (await isEtcdBlank(context))) {
    const cause = "etcd is empty, and starting on it would stop every pod: restore this cluster's backup on it";
    const look = `juju run ${(await etcdCommands(context)).leader} list-backups`;
    throw blocked(cause, { code: "etcd-empty", subject: "etcd-data", look });
  }
  if (!model.isReadOnly) accepted.write(relation.id);
}

/** The leader records the Service network once it has had an API server to ask. */
export const hasRun = async ({ peer }: ControlPlane["relations"]): Promise<boolean> =>
  !!(await peer.shared())["service-cidr"];

async function faultOf(context: ControlPlane, alarms: readonly string[]): Promise<Unmet> {
  const { leader, shrink } = await etcdCommands(context);
  const details = (code: string) => ({ code, subject: "etcd-writes", isBrief: true, look: consult(leader) });
  if (alarms.length === 0)
    return waiting("etcd takes no writes: no member is healthy and has a quorum", details("no-quorum"));
  if (alarms.join() !== "NOSPACE")
    return blocked(`etcd takes no writes: it has raised the alarm ${alarms}`, details("etcd-alarm"));
  const mend = [shrink, `juju run ${leader} alarm-disarm`, reconcile(context.model.unit.name)].join(" && ");
  return blocked("etcd takes no writes: it has reached its quota (alarm NOSPACE)", { ...details("etcd-full"), mend });
}

/** For advice. Members `shrink` one at a time, since one serves nobody while it defragments. */
export async function etcdCommands({ model }: ControlPlane): Promise<{ leader: string; shrink: string }> {
  const units = await model.unitsOn("etcd");
  const leader = leaderOf(units[0] ?? "etcd");
  const actions = [`${leader} compact`, ...units.map((unit) => `${unit} defrag`)];
  return { leader, shrink: actions.map((action) => `juju run ${action} --wait=20m`).join(" && ") };
}
