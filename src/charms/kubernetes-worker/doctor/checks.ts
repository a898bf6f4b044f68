import { certificateChecks } from "../../../interfaces/tls-certificates/doctor.ts";
import { checkService } from "../../../juju/doctor/daemons.ts";
import type { Checks, Exam } from "../../../juju/doctor/exam.ts";
import { leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { probeRemotes } from "../../../juju/doctor/probe.ts";
import { unitAt } from "../../../juju/doctor/relations.ts";
import { ownAddresses } from "../../../juju/index.ts";
import { describeRefusals, readKubeconfigs, tryKubeconfigs } from "../../../kubernetes/doctor/kubeconfigs.ts";
import * as node from "../../../kubernetes/doctor/node.ts";
import { CDK, KUBELET_KUBECONFIG, PROXY_KUBECONFIG, ROOT_KUBECONFIG } from "../../../kubernetes/paths.ts";
import { some } from "../../../machine/messages.ts";
import { httpsUrl } from "../../../net/url.ts";
import type { Worker } from "../declarations.ts";
import { UNIT as FAILOVER_UNIT } from "../failover/service.ts";
import { checkCopies, checkKubeControl, checkTokensRelation } from "./supply.ts";

type WorkerExam = Exam<Worker>;

const { checkSupply, checkIdentity } = certificateChecks<Worker>(
  CDK,
  async ({ model }) => (await ownAddresses(model, "kube-control")).all,
);

/** Resolves to a way to the API that works. */
async function checkEndpoints({ host, found, given }: WorkerExam) {
  const { ca } = await given(checkIdentity);
  const supply = await given(checkKubeControl);
  if (!supply) return undefined;
  const remotes = supply.servers.map((server) => {
    const unit = unitAt(supply.units, server);
    return { server, url: httpsUrl(server), unit: unit ?? leaderOf(supply.app), isFront: !unit };
  });
  const { faults, sound } = await probeRemotes(host, "The API", remotes, { path: "/livez", tls: { ca } });
  for (const fault of faults) found({ ...fault, isMinor: sound.length > 0 });
  return sound[0] && { server: sound[0].server, ca };
}

const checkFailover = (exam: WorkerExam) => checkService(exam, { unit: FAILOVER_UNIT });

async function checkKubeconfigs(exam: WorkerExam) {
  const { ca } = await exam.given(checkIdentity);
  const owner = (await exam.given(checkKubeControl))?.owner ?? exam.model.unit.name;
  const client = { path: ROOT_KUBECONFIG, reader: "kubelet", users: [`juju:client:${owner}`, "admin"] };
  return readKubeconfigs(exam, [...node.nodeKubeconfigs(node.nodeNameOf(exam), owner), client], ca);
}

/** Resolves to the kubeconfigs, once each is known to work. */
async function checkTokens(exam: WorkerExam) {
  const { host, model, found, given } = exam;
  const [kubeconfigs, api] = [await given(checkKubeconfigs), await given(checkEndpoints)];
  if (!api) return [];
  await given(checkIssuedTokens);
  await given(checkFailover);
  const { refused, troubled } = await tryKubeconfigs(host, kubeconfigs);
  const mend = reconcile(model.unit.name);
  if (troubled[0]) {
    const { server, trouble } = troubled[0];
    const paths = some(troubled.map(({ path }) => path));
    found({
      cause: `${paths}: ${httpsUrl(server)} fails (${trouble.reason}), though ${httpsUrl(api.server)} works`,
      mend,
    });
  }
  if (refused.length === 0) return kubeconfigs;
  const supply = await given(checkKubeControl);
  const inOrderOfCopies = [KUBELET_KUBECONFIG, PROXY_KUBECONFIG, ROOT_KUBECONFIG];
  const isAsIssued = refused.some(({ path, token }) =>
    supply?.copies.some(({ tokens }) => tokens[inOrderOfCopies.indexOf(path)] === token),
  );
  found({ ...describeRefusals(refused), mend: supply && isAsIssued ? reconcile(leaderOf(supply.app)) : mend });
  return kubeconfigs;
}

async function checkIssuedTokens(exam: WorkerExam): Promise<void> {
  const [supply, api] = [await exam.given(checkKubeControl), await exam.given(checkEndpoints)];
  const inUse = (await exam.given(checkKubeconfigs)).map(({ token }) => token);
  if (supply && api) await checkCopies(exam, supply, api, inUse);
}

async function checkMonitoringToken(exam: WorkerExam): Promise<void> {
  const supply = await exam.given(checkTokensRelation);
  const api = supply && (await exam.given(checkEndpoints));
  if (supply && api) await checkCopies(exam, supply, api);
}

export const checks: Checks<Worker> = {
  "certificates-relation": checkSupply,
  "kube-control-relation": checkKubeControl,
  "tokens-relation": checkTokensRelation,
  "container-runtime-relation": node.checkRuntime,
  "cni-relation": node.checkPodNetwork,
  certificates: checkIdentity,
  endpoints: checkEndpoints,
  failover: checkFailover,
  kubeconfigs: checkKubeconfigs,
  "issued-tokens": checkIssuedTokens,
  tokens: checkTokens,
  "monitoring-token": checkMonitoringToken,
  ...node.nodeChecks({ checkIdentity, checkKubeconfigs, checkTokens }),
};
