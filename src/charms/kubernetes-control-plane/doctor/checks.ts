import { readFacts } from "../../../interfaces/kube-control/wire.ts";
import { certificateChecks } from "../../../interfaces/tls-certificates/doctor.ts";
import { checkService } from "../../../juju/doctor/daemons.ts";
import type { Check, Checks, Exam } from "../../../juju/doctor/exam.ts";
import { consult, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import type { Remote } from "../../../juju/doctor/probe.ts";
import { checkRemotes, probeRemotes, remotesOf } from "../../../juju/doctor/probe.ts";
import { findPartner } from "../../../juju/doctor/relations.ts";
import { Unmet } from "../../../juju/index.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import type { Kubeconfig } from "../../../kubernetes/doctor/kubeconfigs.ts";
import { readKubeconfigs, tryKubeconfigs } from "../../../kubernetes/doctor/kubeconfigs.ts";
import * as node from "../../../kubernetes/doctor/node.ts";
import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { CDK, ROOT_KUBECONFIG } from "../../../kubernetes/paths.ts";
import { some } from "../../../machine/messages.ts";
import { flawOf, shareRoot } from "../../../pki/flaws.ts";
import { BALANCERS, findOwnAddresses, LOCAL_API, WISHES } from "../cluster/addresses.ts";
import { refuseEmptyEtcd, requireEtcdWrites } from "../cluster/etcd.ts";
import { SHARED_CLAIMS } from "../credentials/tokens.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADMIN_KUBECONFIG, CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG } from "../paths.ts";
import { WEBHOOK_UNIT } from "../webhook/access.ts";
import { surveyBackups, surveyCertificates, surveyClusterNodes, surveyEtcd, surveyRecoveryKey } from "./cluster.ts";
import { checkRequests, checkStaleCopies } from "./workers.ts";

type OwnExam = Exam<ControlPlane>;

const { checkSupply, checkIdentity } = certificateChecks<ControlPlane>(CDK, async ({ need }) => [
  ...(await need(findOwnAddresses)).all,
  ...(await need(sharedAddresses)),
]);

/** For `catch`: undefined if the far side has not answered yet. A refusal goes on to become a fault. */
function unanswered(error: unknown): undefined {
  if (error instanceof Unmet && error.status.name === "waiting") return undefined;
  throw error;
}

async function checkEtcd(exam: OwnExam): Promise<void> {
  const { host, relations, found } = exam;
  const partner = await findPartner(exam, "etcd", "etcd:db");
  if (!partner) return;
  const units = await partner.relation.units();
  const [names, leader] = [units.map(({ name }) => name), leaderOf(partner.app)];
  const connection = await relations.etcd.connection().catch(unanswered);
  if (!connection) {
    const cause = `The etcd relation is there, but ${some(names)} has not answered on it`;
    return found({ cause, mend: reconcile(...names) });
  }

  const { servers, ca, client } = connection;
  const flaw = flawOf(client, ca, [], host.clock.now());
  if (flaw) return found({ cause: `The client certificate from ${partner.app} ${flaw}`, look: consult(leader) });
  const strangers = units
    .filter(({ data }) => data.client_ca && !shareRoot(data.client_ca, ca))
    .map(({ name }) => name);
  if (strangers.length > 0) {
    const cause = `${some(strangers)} has another CA than the rest of ${partner.app}`;
    found({ cause, mend: reconcile(...strangers), isMinor: true });
  }
  const [remotes, majority] = [remotesOf(partner.app, units, servers), (servers.length + 1) / 2];
  const sound = await checkRemotes(exam, "etcd", remotes, { path: "/version", tls: { ca, ...client } }, majority);
  if (sound.length >= majority) await exam.need(refuseEmptyEtcd);
}

/** Resolves to the balancers that have answered. */
async function checkBalancerRelations(exam: OwnExam): Promise<Remote[]> {
  const { model, relations, found } = exam;
  const balancers = [];
  for (const endpoint of BALANCERS) {
    const partner = (await model.relations(endpoint)).length > 0 && (await findPartner(exam, endpoint, ""));
    if (!partner) continue;
    const { name, listenPort: port } = WISHES[endpoint];
    const { addresses = [] } = (await relations[endpoint].front(name).catch(unanswered)) ?? {};
    const cause = `The leader of ${partner.app} has not answered the request for a load balancer`;
    for (const address of addresses)
      balancers.push({ server: { address, port }, unit: leaderOf(partner.app), isFront: true });
    if (addresses.length === 0) found({ cause, mend: reconcile(leaderOf(partner.app)) });
  }
  return balancers;
}

async function checkOtherApiServers(exam: OwnExam, ca: string): Promise<void> {
  const remotes = (await exam.relations.peer.others()).flatMap(({ unit, apiServer: server }) =>
    server ? { server, unit } : [],
  );
  await checkRemotes(exam, "The API server", remotes, { path: "/livez", tls: { ca } }, 0);
}

/** For a unit whose own API server is well, so that a failure is the fault of what stands in front. */
async function checkFronts(exam: OwnExam, ca: string): Promise<void> {
  const { host, model, need, found, given } = exam;
  const request = { path: "/livez", tls: { ca } };
  await checkRemotes(exam, "The load balancer", await given(checkBalancerRelations), request, Number.POSITIVE_INFINITY);

  const [relation] = await model.relations("kube-control");
  const shared = await need(sharedAddresses);
  const configured = (readFacts((await relation?.ownUnit.read()) ?? {})?.apiServers ?? [])
    .filter(({ address }) => shared.includes(address))
    .map((server) => ({ server, unit: model.unit.name, isFront: true }));
  const what = "The address from loadbalancer-ips, ha-cluster-vip or ha-cluster-dns";
  for (const { cause } of (await probeRemotes(host, what, configured, request)).faults)
    found({ cause, look: `juju config ${model.app.name}` });
}

/** By the probe that it was started with. Every daemon here serves the unit's one server certificate. */
async function checkDaemon(exam: OwnExam, unit: string): Promise<boolean> {
  return checkService(exam, { unit, pin: (await exam.given(checkIdentity)).server.cert });
}

const checkWebhook = (exam: OwnExam) => checkDaemon(exam, WEBHOOK_UNIT);

async function checkEtcdWrites({ need, given }: OwnExam): Promise<void> {
  await given(checkEtcd);
  await need(requireEtcdWrites);
}

/** Resolves to the CA if the API server is ready. */
async function checkApiServer(exam: OwnExam): Promise<string | undefined> {
  const { ca } = await exam.given(checkIdentity);
  await exam.given(checkEtcd);
  await exam.given(checkWebhook);
  return (await checkDaemon(exam, unitOf("kube-apiserver"))) ? ca : undefined;
}

async function checkKubeconfigs(exam: OwnExam) {
  const { admin, controllerManager, scheduler } = SHARED_CLAIMS;
  const expected = [
    { path: ROOT_KUBECONFIG, reader: "kubelet", users: [admin.user] },
    { path: CONTROLLER_MANAGER_KUBECONFIG, reader: "kube-controller-manager", users: [controllerManager.user] },
    { path: SCHEDULER_KUBECONFIG, reader: "kube-scheduler", users: [scheduler.user] },
    ...node.nodeKubeconfigs(node.nodeNameOf(exam), exam.model.unit.name),
    // It is for the taking.
    ...(exam.host.files.stat(ADMIN_KUBECONFIG) ? [{ path: ADMIN_KUBECONFIG, reader: "", users: [admin.user] }] : []),
  ];
  return readKubeconfigs(exam, expected, (await exam.given(checkIdentity)).ca);
}

/** Resolves to the kubeconfigs, once each is known to work. */
async function checkTokens(exam: OwnExam) {
  if (!(await exam.given(checkApiServer))) return [];
  // The way in from outside has a check of its own.
  const locally = (each: Kubeconfig) => (each.path === ADMIN_KUBECONFIG ? { ...each, server: LOCAL_API } : each);
  return tryKubeconfigs(exam, (await exam.given(checkKubeconfigs)).map(locally));
}

/** These two stop whenever they lose the API, or cannot renew their Lease. */
const controller = (name: string) => async (exam: OwnExam) => {
  await exam.given(checkTokens);
  await exam.given(checkEtcdWrites);
  await checkDaemon(exam, unitOf(name));
};

const onLeader = (check: Check<ControlPlane>) => async (exam: OwnExam) =>
  (await exam.model.unit.isLeader()) && check(exam);

export const checks: Checks<ControlPlane> = {
  "certificates-relation": checkSupply,
  "loadbalancer-relations": checkBalancerRelations,
  "container-runtime-relation": node.checkRuntime,
  "cni-relation": node.checkPodNetwork,
  "stale-tokens": checkStaleCopies,
  certificates: checkIdentity,
  etcd: checkEtcd,
  "etcd-writes": checkEtcdWrites,
  webhook: checkWebhook,
  "kube-apiserver": checkApiServer,
  kubeconfigs: checkKubeconfigs,
  tokens: checkTokens,
  "kube-controller-manager": controller("kube-controller-manager"),
  "kube-scheduler": controller("kube-scheduler"),
  ...node.nodeChecks({ checkIdentity, checkKubeconfigs, checkTokens }),
  async peers(exam) {
    await exam.given(checkEtcd);
    await checkOtherApiServers(exam, (await exam.given(checkIdentity)).ca);
  },
  async endpoints(exam) {
    const ca = await exam.given(checkApiServer);
    if (ca) await checkFronts(exam, ca);
  },
  workers: onLeader(async (exam) => {
    const admin = (await exam.given(checkTokens)).find(({ path }) => path === ROOT_KUBECONFIG);
    if (admin) await surveyClusterNodes(exam, admin, await checkRequests(exam));
  }),
  "cluster-etcd": onLeader(surveyEtcd),
  "cluster-backups": onLeader(surveyBackups),
  "cluster-recovery-key": onLeader(surveyRecoveryKey),
  "cluster-certificates": onLeader(async (exam) => surveyCertificates(exam, await exam.given(checkIdentity))),
};
