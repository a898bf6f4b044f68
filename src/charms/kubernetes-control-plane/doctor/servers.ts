/** The servers on other machines that this unit depends on or sends clients to. */

import { readFacts } from "../../../interfaces/kube-control/wire.ts";
import type { Exam } from "../../../juju/doctor/exam.ts";
import { consult, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { probeRemotes } from "../../../juju/doctor/probe.ts";
import { findPartner, unitAt } from "../../../juju/doctor/relations.ts";
import { Unmet } from "../../../juju/index.ts";
import { sharedAddresses } from "../../../kubernetes/front-address.ts";
import { some } from "../../../machine/messages.ts";
import { httpsUrl, type Server } from "../../../net/url.ts";
import { flawOf, shareRoot } from "../../../pki/flaws.ts";
import { WISHES } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";

/** For `catch`: undefined if the far side has not answered yet. A refusal goes on to become a fault. */
function unanswered(error: unknown): undefined {
  if (error instanceof Unmet && error.status.name === "waiting") return undefined;
  throw error;
}

export async function checkEtcd(exam: Exam<ControlPlane>): Promise<void> {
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
  const remotes = servers.map((server) => {
    const unit = unitAt(units, server);
    return { url: httpsUrl(server), unit: unit ?? leader, isFront: !unit };
  });
  const { faults, sound } = await probeRemotes(host, "etcd", remotes, { path: "/version", tls: { ca, ...client } });
  for (const fault of faults) found({ ...fault, isMinor: sound.length > servers.length / 2 });
}

/** Resolves to the balancers that have answered. */
export async function checkBalancerRelations(exam: Exam<ControlPlane>): Promise<{ server: Server; app: string }[]> {
  const { model, relations, found } = exam;
  const balancers = [];
  for (const endpoint of ["loadbalancer-internal", "loadbalancer-external"] as const) {
    const partner = (await model.relations(endpoint)).length > 0 && (await findPartner(exam, endpoint, ""));
    if (!partner) continue;
    const { name, listenPort: port } = WISHES[endpoint];
    const address = await relations[endpoint].address(name).catch(unanswered);
    const cause = `The leader of ${partner.app} has not answered the request for a load balancer`;
    if (address) balancers.push({ server: { address, port }, app: partner.app });
    else found({ cause, mend: reconcile(leaderOf(partner.app)) });
  }
  return balancers;
}

export async function checkOtherApiServers({ host, model, relations, found }: Exam<ControlPlane>, ca: string) {
  const remotes = (await relations.peer.everyone()).flatMap(({ unit, apiServer }) =>
    apiServer && unit !== model.unit.name ? { url: httpsUrl(apiServer), unit } : [],
  );
  const { faults } = await probeRemotes(host, "The API server", remotes, { path: "/livez", tls: { ca } });
  for (const fault of faults) found({ ...fault, isMinor: true });
}

/** For a unit whose own API server is well, so that a failure is the fault of what stands in front. */
export async function checkFronts(exam: Exam<ControlPlane>, ca: string): Promise<void> {
  const { host, model, need, found, given } = exam;
  const balancers = await given(checkBalancerRelations);
  const request = { path: "/livez", tls: { ca } };
  const remotes = balancers.map(({ server, app }) => ({ url: httpsUrl(server), unit: leaderOf(app), isFront: true }));
  for (const fault of (await probeRemotes(host, "The load balancer", remotes, request)).faults) found(fault);

  const [relation] = await model.relations("kube-control");
  const shared = await need(sharedAddresses);
  const configured = (readFacts((await relation?.ownUnit.read()) ?? {})?.apiServers ?? [])
    .filter(({ address }) => shared.includes(address))
    .map((server) => ({ url: httpsUrl(server), unit: model.unit.name, isFront: true }));
  const what = "The address from loadbalancer-ips, ha-cluster-vip or ha-cluster-dns";
  for (const { cause } of (await probeRemotes(host, what, configured, request)).faults)
    found({ cause, look: `juju config ${model.app.name}` });
}
