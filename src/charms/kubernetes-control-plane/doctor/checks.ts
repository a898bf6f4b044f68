import { certificateChecks } from "../../../interfaces/tls-certificates/doctor.ts";
import { checkService } from "../../../juju/doctor/daemons.ts";
import type { Checks, Exam } from "../../../juju/doctor/exam.ts";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { describeRefusals, readKubeconfigs, tryKubeconfigs } from "../../../kubernetes/doctor/kubeconfigs.ts";
import * as node from "../../../kubernetes/doctor/node.ts";
import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { CDK, PORTS, ROOT_KUBECONFIG } from "../../../kubernetes/paths.ts";
import { some } from "../../../machine/messages.ts";
import { httpsUrl, onLoopback, type Server } from "../../../net/url.ts";
import { findOwnAddresses, LOCAL_API } from "../cluster/addresses.ts";
import { SHARED_CLAIMS } from "../credentials/tokens.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADMIN_KUBECONFIG, CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG } from "../paths.ts";
import { BOOTSTRAP_TOKEN, LOCAL_WEBHOOK, WEBHOOK_UNIT } from "../webhook/access.ts";
import { checkBalancerRelations, checkEtcd, checkFronts, checkOtherApiServers } from "./servers.ts";
import { checkNodes, checkRequests, checkStaleCopies } from "./workers.ts";

type OwnExam = Exam<ControlPlane>;

const { checkSupply, checkIdentity } = certificateChecks<ControlPlane>(CDK, async ({ need }) => [
  ...(await need(findOwnAddresses)).all,
  ...(await need(sharedAddresses)),
]);

/** Every daemon here serves the unit's one server certificate. */
async function requestTo({ given }: OwnExam, daemon: Server, path: string) {
  const { ca, server } = await given(checkIdentity);
  return { url: httpsUrl(daemon) + path, tls: { ca }, pin: server.cert };
}

async function checkWebhook(exam: OwnExam): Promise<boolean> {
  return checkService(exam, { unit: WEBHOOK_UNIT, request: await requestTo(exam, LOCAL_WEBHOOK, "/livez") });
}

/** Resolves to the CA if the API server is ready. */
async function checkApiServer(exam: OwnExam): Promise<string | undefined> {
  const { host, model, given } = exam;
  const { ca } = await given(checkIdentity);
  await given(checkEtcd);
  await given(checkWebhook);
  const token = host.files.read(BOOTSTRAP_TOKEN)?.match(/\w+/)?.[0] ?? "";
  model.conceal(token);
  const request = { ...(await requestTo(exam, LOCAL_API, "/readyz")), headers: { authorization: `Bearer ${token}` } };
  return (await checkService(exam, { unit: unitOf("kube-apiserver"), request })) ? ca : undefined;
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

/** These two stop whenever they lose the API. */
const controller = (name: string, port: number) => async (exam: OwnExam) => {
  await exam.given(checkTokens);
  await checkService(exam, { unit: unitOf(name), request: await requestTo(exam, onLoopback(port), "/healthz") });
};

export const checks: Checks<ControlPlane> = {
  "certificates-relation": checkSupply,
  "loadbalancer-relations": checkBalancerRelations,
  "container-runtime-relation": node.checkRuntime,
  "cni-relation": node.checkPodNetwork,
  "stale-tokens": checkStaleCopies,
  certificates: checkIdentity,
  etcd: checkEtcd,
  webhook: checkWebhook,
  "kube-apiserver": checkApiServer,
  kubeconfigs: checkKubeconfigs,
  tokens: checkTokens,
  "kube-controller-manager": controller("kube-controller-manager", PORTS["kube-controller-manager"]),
  "kube-scheduler": controller("kube-scheduler", PORTS["kube-scheduler"]),
  ...node.nodeChecks({ checkIdentity, checkKubeconfigs, checkTokens }),
  async peers(exam) {
    await exam.given(checkEtcd);
    await checkOtherApiServers(exam, (await exam.given(checkIdentity)).ca);
  },
  async endpoints(exam) {
    const ca = await exam.given(checkApiServer);
    if (ca) await checkFronts(exam, ca);
  },
  async workers(exam) {
    if (!(await exam.model.unit.isLeader())) return;
    const admin = (await exam.given(checkTokens)).find(({ path }) => path === ROOT_KUBECONFIG);
    if (admin) await checkNodes(exam, admin, await checkRequests(exam));
  },
};
