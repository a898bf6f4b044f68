import { certificateChecks } from "../../../interfaces/tls-certificates/doctor.ts";
import { checkService } from "../../../juju/doctor/daemons.ts";
import type { Checks, Exam } from "../../../juju/doctor/exam.ts";
import { reconcile } from "../../../juju/doctor/fault.ts";
import { probeRemotes } from "../../../juju/doctor/probe.ts";
import { blocked, ownAddresses } from "../../../juju/index.ts";
import { httpsUrl } from "../../../net/url.ts";
import { EtcdApi, requireQuorum, tolerate } from "../api.ts";
import { findBackupFault } from "../backups/schedule.ts";
import { readConfig } from "../config.ts";
import { findData } from "../data.ts";
import type { Etcd } from "../declarations.ts";
import { memberNameOf } from "../identity.ts";
import { TLS_DIRECTORY, UNIT } from "../paths.ts";
import { wasRemoved } from "../removed.ts";
import { checkAlarms, checkMembers } from "./members.ts";

type EtcdExam = Exam<Etcd>;

const { checkSupply, checkIdentity } = certificateChecks<Etcd>(TLS_DIRECTORY, async ({ model }) => [
  ...(await ownAddresses(model, "db")).all,
  ...(await ownAddresses(model, "cluster")).all,
]);

/** Resolves to the config of this unit's own member, if it has one. */
async function checkData({ host, model, relations, found, given }: EtcdExam) {
  const identity = await given(checkIdentity);
  const config = readConfig(host);
  const data = findData(host, config);
  const isOwn = config?.name === memberNameOf(model.unit.name);
  if (!config || !data) return isOwn ? config : undefined;

  const charter = await relations.cluster.charter();
  const askOthers = async () =>
    requireQuorum(host, identity, await relations.cluster.knownServers(), charter?.clusterId);
  const place = { name: config.name, peerUrl: config.peerUrl, identity };
  if (isOwn && !(await wasRemoved(host, config, place, askOthers))) return config;
  const cause = `${data} holds the data of ${config.name}, a member that was removed, so etcd takes itself for initialised and cannot join until that is set aside`;
  found({ cause, mend: reconcile(model.unit.name) });
  return undefined;
}

/** Resolves to the local member's API if it runs. It answers nobody until it has had a quorum, so silence is left to that check. */
async function checkDaemon(exam: EtcdExam): Promise<EtcdApi | undefined> {
  const [identity, config] = [await exam.given(checkIdentity), await exam.given(checkData)];
  if (!config) return undefined;
  const { ca, client, server } = identity;
  const request = { url: `${httpsUrl(config.localServer)}/version`, tls: { ca, ...client }, pin: server.cert };
  const isRunning = await checkService(exam, { unit: UNIT, request, excuses: ["silent", "failing"] });
  return isRunning && !config.isPythons ? new EtcdApi(exam.host, identity, config.localServer) : undefined;
}

/** Resolves to the local member's API if it has a quorum. */
async function checkQuorum(exam: EtcdExam): Promise<EtcdApi | undefined> {
  const { host, model, relations, found, given } = exam;
  const [{ ca, client }, api] = [await given(checkIdentity), await given(checkDaemon)];
  if (!api) return undefined;
  const remotes = (await relations.cluster.peers()).flatMap(({ unit, server }) =>
    server ? { url: httpsUrl(server), unit } : [],
  );
  const { faults } = await probeRemotes(host, "The member", remotes, { path: "/version", tls: { ca, ...client } });
  if (await api.hasQuorum()) {
    for (const fault of faults) found({ ...fault, isMinor: true });
    return api;
  }

  const self = model.unit.name;
  if ((await api.status().catch(tolerate))?.isLearner) {
    found({ cause: `${self} has joined as a learner, and has no vote yet`, mend: reconcile(self) });
  } else if (faults.length === 0) {
    const cause = `${self} has no quorum, though no other unit is down: their peer ports are cut off, or most members have no unit`;
    found({ cause, look: `juju exec --unit ${self} -- journalctl --lines=50 --unit=${UNIT}` });
  } else
    for (const fault of faults)
      found({ ...fault, cause: `There is no quorum. ${fault.cause}. If they are lost for good, see recover-quorum` });
  return undefined;
}

export const checks: Checks<Etcd> = {
  "certificates-relation": checkSupply,
  certificates: checkIdentity,
  data: checkData,
  etcd: checkDaemon,
  quorum: checkQuorum,
  async members(exam) {
    const api = await exam.given(checkQuorum);
    if (api) await checkMembers(exam, api);
  },
  async alarms(exam) {
    const api = await exam.given(checkQuorum);
    if (api) await checkAlarms(exam, api);
  },
  async snapshots(exam) {
    const fault = (await exam.given(checkQuorum)) && findBackupFault(exam);
    if (fault) throw blocked(fault);
  },
};
