/** What the control plane has published for this unit, copy by copy. */

import { type Answer, readAnswers } from "../../../interfaces/credential-exchange.ts";
import { fromSecret, readFacts, readUnitEntries } from "../../../interfaces/kube-control/wire.ts";
import { readByUser } from "../../../interfaces/tokens.ts";
import type { Exam } from "../../../juju/doctor/exam.ts";
import { consult, type Fault, leaderOf, reconcile } from "../../../juju/doctor/fault.ts";
import { findPartner, type Partner } from "../../../juju/doctor/relations.ts";
import type { Bag, RemoteUnit } from "../../../juju/index.ts";
import { isSameUnit } from "../../../juju/model/names.ts";
import { holderNamedIn, idClash, nameClash } from "../../../kubernetes/doctor/clashes.ts";
import { type Server, uniqueServers } from "../../../net/url.ts";
import type { Worker } from "../declarations.ts";

export interface Copy {
  /** The unit whose databag holds it in plain, as a Python charm's does. Undefined for the leader's secret. */
  readonly unit: string | undefined;
  /** The token of `user` comes first. None if the copy leaves this unit out. */
  readonly tokens: readonly string[];
}

export interface Supply extends Partner {
  /** Of the databags that hold the copies. */
  readonly key: string;
  readonly user: string;
  /** This unit, as the control plane names it. */
  readonly owner: string;
  readonly copies: readonly Copy[];
  readonly units: readonly RemoteUnit[];
}

interface Format {
  readonly key: string;
  userIn(request: Bag): string | undefined;
  inUnitData(bag: Bag, user: string): (string | undefined)[];
  inSecret(content: Bag, user: string): (string | undefined)[];
}

const KUBE_CONTROL: Format = {
  key: "creds",
  userIn: ({ kubelet_user }) => kubelet_user,
  inUnitData(bag, user) {
    const entry = readUnitEntries(bag).get(user);
    return [entry?.kubelet_token, entry?.proxy_token, entry?.client_token];
  },
  inSecret: (content) => Object.values(fromSecret(content) ?? {}),
};

const tokenOf = ({ tokens }: Bag, user: string) => [readByUser(tokens)[user]];
const TOKENS: Format = {
  key: "tokens",
  userIn: ({ requests }) => Object.keys(readByUser(requests))[0],
  inUnitData: tokenOf,
  inSecret: tokenOf,
};

export async function checkKubeControl(exam: Exam<Worker>): Promise<(Supply & { servers: Server[] }) | undefined> {
  const [sibling] = await exam.model.relations("tokens");
  const app = (await sibling?.appName()) ?? "kubernetes-control-plane";
  const partner = await findPartner(exam, "kube-control", `${app}:kube-control`);
  const supply = partner && (await readSupply(exam, partner, KUBE_CONTROL));
  if (!supply) return undefined;

  const isFromLeader = supply.copies.every(({ unit, tokens }) => !unit || tokens.length === 0);
  const bags = [await supply.relation.appData(), ...(isFromLeader ? [] : supply.units.map(({ data }) => data))];
  const servers = uniqueServers(bags.flatMap((bag) => readFacts(bag)?.apiServers ?? []));
  const cause = `${supply.app} has published no usable API endpoint on kube-control`;
  if (servers.length === 0) exam.found({ cause, mend: reconcile(leaderOf(supply.app)) });
  return { ...supply, servers };
}

/** The relation is optional, and the unit asks on it only once `kube-control` has answered. */
export async function checkTokensRelation(exam: Exam<Worker>): Promise<Supply | undefined> {
  if ((await exam.model.relations("tokens")).length === 0) return undefined;
  await exam.given(checkKubeControl);
  const partner = await findPartner(exam, "tokens", "kubernetes-control-plane");
  return partner && readSupply(exam, partner, TOKENS);
}

async function readSupply(exam: Exam<Worker>, partner: Partner, format: Format): Promise<Supply | undefined> {
  const { model, found } = exam;
  const [{ relation, app }, { key }, self] = [partner, format, model.unit.name];
  const request = await relation.ownUnit.read();
  const user = format.userIn(request);
  if (!user) {
    found({
      cause: `${self} has not asked ${app} for tokens on ${relation.endpoint}`,
      mend: reconcile(self),
    });
    return undefined;
  }

  const answer = readAnswers(await relation.appData(), key).get(request.request_id ?? "");
  const secret = answer?.user === user && "secret" in answer && (await model.secrets.read({ uri: answer.secret }));
  const units = await relation.units();
  const copy = (unit: string | undefined, tokens: (string | undefined)[]): Copy => ({
    unit,
    tokens: tokens.flatMap((token) => token || []),
  });
  const copies = [
    ...(secret ? [copy(undefined, format.inSecret(secret, user))] : []),
    ...units.filter(({ data }) => data[key]).map(({ name, data }) => copy(name, format.inUnitData(data, user))),
  ];
  const tokens = copies.flatMap(({ tokens }) => tokens);
  for (const token of tokens) model.conceal(token);
  if (tokens.length === 0) found({ ...whyUnanswered(exam, partner, user, answer) });
  return { ...partner, key, user, owner: answer?.owner ?? self, copies, units };
}

function whyUnanswered(
  exam: Exam<Worker>,
  { relation, app }: Partner,
  user: string,
  answer: Answer | undefined,
): Fault {
  const self = exam.model.unit.name;
  const refusal = answer && "refused" in answer ? answer.refused : undefined;
  const twin = answer && !isSameUnit(answer.owner, self) ? answer.owner : undefined;
  const holder = answer?.user === user ? (twin ?? holderNamedIn(refusal)) : undefined;
  if (holder) return { ...nameClash(self, holder, user) };
  if (twin) return idClash(self, twin, relation);
  if (refusal) return { cause: `${app} refuses ${self}: ${refusal}`, look: consult(leaderOf(app)) };
  const cause = `The ${relation.endpoint} relation is there, but the leader of ${app} has not answered for ${user}`;
  return { cause, mend: reconcile(leaderOf(app)) };
}
