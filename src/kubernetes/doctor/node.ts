/** What the control plane and the worker both check, as nodes. */

import { checkService, quoteJournal } from "../../juju/doctor/daemons.ts";
import type { Check, Checks, Exam } from "../../juju/doctor/exam.ts";
import { restart } from "../../juju/doctor/fault.ts";
import { findPartner } from "../../juju/doctor/relations.ts";
import { httpsUrl, onLoopback } from "../../net/url.ts";
import type { Identity } from "../../pki/store.ts";
import { configuredFlag, unitOf } from "../component.ts";
import { nodePath, userOfNode } from "../node/name.ts";
import type { NodeContext } from "../node/options.ts";
import { CDK, KUBELET_KUBECONFIG, PROXY_KUBECONFIG, TLS } from "../paths.ts";
import { PORTS } from "../ports.ts";
import { askApi, type Expected, type Kubeconfig } from "./kubeconfigs.ts";

const KUBELET = unitOf("kubelet");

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
    return checkKubelet(exam, await exam.given(checkIdentity));
  }
  return {
    kubelet,
    async "kube-proxy"(exam) {
      await exam.given(checkKubeconfigs);
      await checkService(exam, { unit: unitOf("kube-proxy") });
    },
    async node(exam) {
      if (await exam.given(kubelet)) await checkRegistration(exam, await exam.given(checkTokens));
    },
  };
}

/** Resolves to whether the kubelet runs. */
function checkKubelet(exam: Exam, { ca, server }: Identity): Promise<boolean> {
  // The operator may give it another certificate, or another port.
  const config = exam.host.files.read(`${CDK}/kubelet/config.yaml`);
  const url = `${httpsUrl(onLoopback(PORTS.kubelet))}/healthz`;
  const request = config?.includes(TLS.server.cert) ? { url, tls: { ca }, pin: server.cert } : undefined;
  return checkService(exam, { unit: KUBELET, request, excuses: ["silent", "failing"] });
}

/** For a kubelet that runs, on a token that is good. */
async function checkRegistration(exam: Exam, kubeconfigs: readonly Kubeconfig[]): Promise<void> {
  const { host, model, found } = exam;
  const [node, access] = [nodeNameOf(exam), kubeconfigs.find(({ path }) => path === KUBELET_KUBECONFIG)];
  if (!access || (await askApi(host, access, nodePath(node))).response?.status !== 404) return;
  const cause = `Node ${node} is not registered: the kubelet registers only as it starts${await quoteJournal(exam, KUBELET)}`;
  found({ cause, mend: restart(KUBELET, model.unit.name) });
}
