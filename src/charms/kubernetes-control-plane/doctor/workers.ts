/** What this unit has told workers. The leader works from its own answers, and reads the requests only of units that have none. */

import * as v from "valibot";
import { readAnswers } from "../../../interfaces/credential-exchange.ts";
import { readUnitEntries } from "../../../interfaces/kube-control/wire.ts";
import { readByUser } from "../../../interfaces/tokens.ts";
import type { Exam } from "../../../juju/doctor/exam.ts";
import { reconcile, restart } from "../../../juju/doctor/fault.ts";
import { firstFew } from "../../../juju/doctor/relations.ts";
import { appOf, type Relation, readJson } from "../../../juju/index.ts";
import type { ApiAccess } from "../../../kubernetes/client.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { holderNamedIn, idClash, nameClash } from "../../../kubernetes/doctor/clashes.ts";
import { askApi } from "../../../kubernetes/doctor/kubeconfigs.ts";
import { nodeOfUser } from "../../../kubernetes/node/name.ts";
import { some } from "../../../machine/messages.ts";

export async function checkStaleCopies({ model, found }: Exam): Promise<void> {
  if (await model.unit.isLeader()) return;
  const stale = new Set<string>();
  for (const [endpoint, key] of Object.entries({ "kube-control": "creds", tokens: "tokens" })) {
    for (const { ownUnit } of await model.relations(endpoint)) if ((await ownUnit.read())[key]) stale.add(endpoint);
  }
  if (stale.size === 0) return;
  const self = model.unit.name;
  const cause = `${self} no longer leads, but still publishes tokens on ${[...stale].join(" and ")}: Python workers may keep the old ones, or wait for ever for new ones`;
  found({ cause, mend: reconcile(self), isMinor: true });
}

/** The user of each unit on a relation that has been given tokens. */
async function usersServed(relation: Relation): Promise<Map<string, string>> {
  const present = new Set(await relation.unitNames());
  const inSchema = [...readAnswers(await relation.ownApp.read(), "creds").values()].filter((each) => "secret" in each);
  const mirrored = [...readUnitEntries(await relation.ownUnit.read())].map(([user, entry]) => ({
    user,
    owner: entry?.scope ?? "",
  }));
  return new Map([...inSchema, ...mirrored].flatMap(({ owner, user }) => (present.has(owner) ? [[owner, user]] : [])));
}

/** Leader only. Resolves to the user of each unit that has its tokens. */
export async function checkRequests({ model, found }: Exam): Promise<Map<string, string>> {
  const relations = await model.relations("kube-control");
  const served = new Map((await Promise.all(relations.map(usersServed))).flatMap((users) => [...users]));
  const holders = new Map([...served].map(([unit, user]) => [user, unit]));
  const waiting: string[] = [];

  for (const relation of relations) {
    const answers = readAnswers(await relation.ownApp.read(), "creds");
    const suspects = firstFew((await relation.unitNames()).filter((unit) => !served.has(unit)));
    for (const { name, data } of await relation.units({ only: (unit) => suspects.has(unit) })) {
      const { kubelet_user: user, request_id: id = "" } = data;
      if (!user) continue;
      const answer = answers.get(id);
      const refusal = answer?.owner === name && "refused" in answer ? answer.refused : undefined;
      const holder = holders.get(user) ?? holderNamedIn(refusal);
      const isHolderHere = holder && (served.has(holder) || appOf(holder) === model.app.name);
      if (holder && isHolderHere) found({ ...nameClash(name, holder, user), isMinor: true });
      else if (holder) {
        const cause = `${name} is refused: ${user} belongs to ${holder}, which has left, until its grace period ends`;
        found({ cause, look: `juju config ${model.app.name} token-grace-period`, isMinor: true });
      } else if (refusal)
        found({
          cause: `${name} is refused: ${refusal}`,
          look: `juju show-unit ${name} ${model.unit.name}`,
          isMinor: true,
        });
      else if (answer && answer.owner !== name) found({ ...idClash(name, answer.owner, relation), isMinor: true });
      else waiting.push(name);
    }
  }
  waiting.push(...(await waitingForExtras(await model.relations("tokens"), served)));
  const cause = `${some(waiting)} asked for tokens, and the leader has not answered`;
  if (waiting.length > 0) found({ cause, mend: reconcile(model.unit.name), isMinor: true });
  return served;
}

async function waitingForExtras(relations: readonly Relation[], served: ReadonlyMap<string, string>) {
  const waiting: string[] = [];
  for (const relation of relations) {
    const answered = new Set(
      [...readAnswers(await relation.ownApp.read(), "tokens").values()].map(({ owner }) => owner),
    );
    const plain = readByUser((await relation.ownUnit.read()).tokens);
    const suspects = firstFew((await relation.unitNames()).filter((unit) => served.has(unit) && !answered.has(unit)));
    for (const { name, data } of await relation.units({ only: (unit) => suspects.has(unit) })) {
      if (Object.keys(readByUser(data.requests)).some((user) => !plain[user])) waiting.push(name);
    }
  }
  return waiting;
}

const nodeList = v.object({ items: v.nullish(v.array(v.object({ metadata: v.object({ name: v.string() }) })), []) });

/** Finds the units that hold a node's token and have no Node. */
export async function checkNodes({ host, found }: Exam, admin: ApiAccess, served: ReadonlyMap<string, string>) {
  // Names alone, and from the API server's cache, which keeps a thousand Nodes to one quick request.
  const accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
  const { response, trouble } = await askApi(host, admin, "/api/v1/nodes?resourceVersion=0", { headers: { accept } });
  const list = readJson(nodeList, response?.body);
  if (response?.status !== 200 || !list) throw new Error(trouble?.reason ?? `HTTP ${response?.status}`);
  const registered = new Set(list.items.map(({ metadata }) => metadata.name));
  const absent = [...served].flatMap(([unit, user]) => {
    const node = nodeOfUser(user);
    return node && !registered.has(node) ? { unit, node } : [];
  });
  if (absent.length === 0) return;
  const cause = `No Node is registered for ${some(absent.map(({ unit, node }) => `${unit} (${node})`))}, in spite of its tokens`;
  found({ cause, mend: restart(unitOf("kubelet"), ...absent.map(({ unit }) => unit)), isMinor: true });
}
