import { addresseeOf, readAnswer, readPair, readRequests } from "../../interfaces/tls-certificates/wire.ts";
import type { Checks, Exam } from "../../juju/doctor/exam.ts";
import { leaderOf, reconcile } from "../../juju/doctor/fault.ts";
import { firstFew } from "../../juju/doctor/relations.ts";
import { type Bag, type Relation, type RemoteUnit, ranPython } from "../../juju/index.ts";
import { some } from "../../machine/messages.ts";
import { expiryOfAuthority } from "../../pki/certificate.ts";
import { flawOf, imminentExpiry, shareRoot } from "../../pki/flaws.ts";
import { inherit } from "./adopt/takeover.ts";
import type { EasyRsa } from "./declarations.ts";
import { damagedSecret, readAuthority } from "./store/secret.ts";

type CaExam = Exam<EasyRsa>;

/** Resolves to the root certificate. */
async function checkAuthority(exam: CaExam): Promise<string | undefined> {
  const { host, model, found } = exam;
  const leader = leaderOf(model.app.name);
  const stored = await readAuthority(model);
  // It throws whatever keeps the leader's hooks from taking a Python charm's CA over.
  if (await model.unit.isLeader()) await inherit(exam, stored);
  const { root, rotation, keepsWayBack } = stored ?? {};
  if (!root) {
    found({ code: "no-ca", cause: `${model.app.name} has no CA yet`, mend: reconcile(leader) });
    return undefined;
  }
  const [expiry, now] = [expiryOfAuthority(root), host.clock.now()];
  if (!expiry) throw damagedSecret(model);
  if (expiry <= now)
    found({ code: "ca-expired", cause: `The CA expired at ${expiry.toISOString()}`, mend: reconcile(leader) });
  // In the other cases, the status says what stands in the way.
  else if (imminentExpiry(root.cert, now) && !rotation && !keepsWayBack) {
    const cause = `The CA expires at ${expiry.toISOString()}`;
    found({ code: "ca-expiring", cause, mend: `juju run ${leader} rotate-ca`, isMinor: true });
  }
  return root.cert;
}

async function checkAnswers(exam: CaExam): Promise<void> {
  const { model, relations, found, given } = exam;
  const root = (await given(checkAuthority)) ?? "";
  const mend = reconcile(model.unit.name);
  if (!(await model.unit.isLeader())) {
    // One that led as a Python charm keeps the answers that are still right.
    const isStale = (ca: string) => !ranPython(exam) || !shareRoot(ca, root);
    const cause = `${model.unit.name} no longer leads, but still publishes certificates`;
    if ((await relations.client.publishedRoots()).some(isStale)) found({ cause, mend, isMinor: true });
    return;
  }
  for (const relation of await model.relations("client")) {
    const flaw = await flawOn(exam, relation, root);
    if (flaw) found({ cause: `On the relation with ${await relation.appName()}, ${flaw}`, mend });
  }
}

async function flawOn(exam: CaExam, relation: Relation, root: string): Promise<string | undefined> {
  const published = await relation.ownUnit.read();
  const shared = readPair(published, "client");
  if (!published.ca) return "nothing is published";
  if (!shareRoot(published.ca, root)) return "another CA is published than the one that signs";
  if (!shared) return "the shared client certificate is not published, so etcd cannot start";

  const names = await relation.unitNames();
  const wanted = firstFew([...names.filter((unit) => !readPair(published, `${addresseeOf(unit)}.server`)), ...names]);
  const flaws = (await relation.units({ only: (unit) => wanted.has(unit) })).flatMap((unit) => {
    const flaw = flawInAnswer(exam, unit, published);
    return flaw ? { unit: unit.name, flaw } : [];
  });
  const flaw = flaws[0]?.flaw;
  return flaw && `the certificate for ${some(flaws.flatMap((each) => (each.flaw === flaw ? each.unit : [])))} ${flaw}`;
}

function flawInAnswer({ host, model, found }: CaExam, { name, data }: RemoteUnit, published: Bag): string | undefined {
  const { asked, problems } = readRequests(data);
  if (problems[0]) {
    const cause = `The request of ${name} is refused: ${problems[0]}`;
    found({ cause, look: `juju show-unit ${model.unit.name} --related-unit ${name}`, isMinor: true });
  }
  for (const { slot, sans } of asked) {
    // Across models, answers go to the name that a unit gives itself, unless another has taken that.
    const pairs = [data.unit_name ?? "", addresseeOf(name)].flatMap((each) => readAnswer(published, each, slot) ?? []);
    const flaws = pairs.map(({ cert, key }) =>
      flawOf({ cert: `${cert}\n${published.chain ?? ""}`, key }, published.ca ?? "", sans, host.clock.now()),
    );
    if (flaws.every(Boolean)) return flaws[0] ?? "has not been issued";
  }
  return undefined;
}

export const checks: Checks<EasyRsa> = { authority: checkAuthority, "client-relation": checkAnswers };
