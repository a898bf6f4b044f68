import { certificateChecks } from "../../../interfaces/tls-certificates/doctor.ts";
import { checkService } from "../../../juju/doctor/daemons.ts";
import type { Check, Checks, Exam } from "../../../juju/doctor/exam.ts";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { describeRefusals, readKubeconfigs, tryKubeconfigs } from "../../../kubernetes/doctor/kubeconfigs.ts";
import * as node from "../../../kubernetes/doctor/node.ts";
import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { CDK, ROOT_KUBECONFIG } from "../../../kubernetes/paths.ts";
import { some } from "../../../machine/messages.ts";
import { httpsUrl } from "../../../net/url.ts";
import { findOwnAddresses, LOCAL_API } from "../cluster/addresses.ts";
import { requireEtcdWrites } from "../cluster/etcd.ts";
import { SHARED_CLAIMS } from "../credentials/tokens.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADMIN_KUBECONFIG, CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG } from "../paths.ts";
import { WEBHOOK_UNIT } from "../webhook/access.ts";
import { surveyBackups, surveyCertificates, surveyClusterNodes, surveyEtcd } from "./cluster.ts";
import { checkBalancerRelations, checkEtcd, checkFronts, checkOtherApiServers } from "./servers.ts";
import { checkRequests, checkStaleCopies } from "./workers.ts";

type OwnExam = Exam<ControlPlane>;

const { checkSupply, checkIdentity } = certificateChecks<ControlPlane>(CDK, async ({ need }) => [
  ...(await need(findOwnAddresses)).all,
  ...(await need(sharedAddresses)),
]);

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
async function checkTokens({ host, model, found, given }: OwnExam) {
  if (!(await given(checkApiServer))) return [];
  // The way in from outside has a check of its own.
  const kubeconfigs = (await given(checkKubeconfigs)).map((each) =>
    each.path === ADMIN_KUBECONFIG ? { ...each, server: LOCAL_API } : each,
  );
  const { refused, troubled } = await tryKubeconfigs(host, kubeconfigs);
  const mend = reconcile(model.unit.name);
  if (refused.length > 0) found({ ...describeRefusals(refused), mend });
  if (troubled[0]) {
    const { server, trouble } = troubled[0];
    found({ cause: `${some(troubled.map(({ path }) => path))}: ${httpsUrl(server)} fails (${trouble.reason})`, mend });
  }
  return kubeconfigs;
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
  "cluster-certificates": onLeader(async (exam) => surveyCertificates(exam, await exam.given(checkIdentity))),
};
