/** What the control plane and the worker both check, as nodes. */

import { checkService, quoteJournal } from "../../juju/doctor/daemons.ts";
import type { Check, Checks, Exam } from "../../juju/doctor/exam.ts";
import { restart } from "../../juju/doctor/fault.ts";
import { findPartner } from "../../juju/doctor/relations.ts";
import { ownAddresses } from "../../juju/index.ts";
import { httpsUrl } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";
import { configuredFlag, KUBELET, unitOf } from "../component.ts";
import { faultOfNode, requireRuntime } from "../node/health.ts";
import { kubeletServer } from "../node/kubelet.ts";
import { nodePath, userOfNode } from "../node/name.ts";
import type { NodeContext } from "../node/options.ts";
import { KUBELET_KUBECONFIG, PROXY_KUBECONFIG } from "../paths.ts";
import { askApi, type Expected, type Kubeconfig } from "./kubeconfigs.ts";

export const nodeNameOf = ({ host }: Exam): string =>
  configuredFlag(host, "kubelet", "hostname-override") ?? host.hostname().trim().toLowerCase();

/** `owner` is this unit's name as the control plane knows it. */
export const nodeKubeconfigs = (node: string, owner: string): Expected[] => [
  { path: KUBELET_KUBECONFIG, reader: "kubelet", users: [userOfNode(node)] },
  { path: PROXY_KUBECONFIG, reader: "kube-proxy", users: [`juju:proxy:${owner}`, "system:kube-proxy"] },
];

export async function checkRuntime(exam: Exam<NodeContext>): Promise<void> {
  const partner = await findPartner(exam, "container-runtime", "containerd", { isSubordinate: true });
  if (partner) await exam.relations["container-runtime"].socket();
}

const checkRuntimeRuns = (exam: Exam<NodeContext>) => exam.need(requireRuntime);

/** A plugin that is related says nothing until the node has a kubeconfig, so its silence is left to the status. */
export async function checkPodNetwork(exam: Exam<NodeContext>): Promise<void> {
  if (!exam.options["ignore-missing-cni"]) await findPartner(exam, "cni", "calico", { isSubordinate: true });
}

interface Foundations<C extends NodeContext> {
  readonly checkIdentity: Check<C, Identity>;
  readonly checkKubeconfigs: Check<C>;
  readonly checkTokens: Check<C, readonly Kubeconfig[]>;
}

/** The two daemons and the Node, given a charm's own checks of what they rest on. */
export function nodeChecks<C extends NodeContext>({
  checkIdentity,
  checkKubeconfigs,
  checkTokens,
}: Foundations<C>): Checks<C> {
  async function kubelet(exam: Exam<C>): Promise<boolean> {
    await exam.given(checkKubeconfigs);
    await exam.given(checkRuntime);
    await exam.given(checkRuntimeRuns);
    return checkKubelet(exam, await exam.given(checkIdentity));
  }
  return {
    "container-runtime": checkRuntimeRuns,
    kubelet,
    async "kube-proxy"(exam) {
      await exam.given(checkKubeconfigs);
      await checkService(exam, { unit: unitOf("kube-proxy") });
    },
    async node(exam) {
      if (await exam.given(kubelet)) await checkNode(exam, await exam.given(checkTokens));
    },
  };
}

/** Resolves to whether the kubelet runs. */
async function checkKubelet(exam: Exam, { ca, server }: Identity): Promise<boolean> {
  if (!(await checkService(exam, { unit: KUBELET }))) return false;
  const port = kubeletServer(exam.host)?.port;
  if (!port) return true;
  const { primary: address } = await ownAddresses(exam.model, "kube-control");
  const request = { url: `${httpsUrl({ address, port })}/healthz`, tls: { ca }, pin: server.cert };
  return checkService(exam, { unit: KUBELET, request, excuses: ["silent", "failing"] });
}

/** For a kubelet that runs, on a token that is good. */
async function checkNode(exam: Exam<NodeContext>, kubeconfigs: readonly Kubeconfig[]): Promise<void> {
  const { host, model, found, given } = exam;
  const [node, access] = [nodeNameOf(exam), kubeconfigs.find(({ path }) => path === KUBELET_KUBECONFIG)];
  const response = access && (await askApi(host, access, nodePath(node))).response;
  if (response?.status === 404) {
    const cause = `Node ${node} is not registered: the kubelet registers only as it starts${await quoteJournal(exam, KUBELET)}`;
    found({ code: "node-missing", cause, mend: restart(KUBELET, model.unit.name) });
  }
  const fault = response?.status === 200 && (await faultOfNode(exam, JSON.parse(response.body)));
  if (!fault) return;
  await given(checkPodNetwork);
  throw fault;
}
