/** The checks of a unit that is given certificates. */

import type { Check, Exam } from "../../juju/doctor/exam.ts";
import { type Fault, leaderOf, reconcile, refresh } from "../../juju/doctor/fault.ts";
import { findPartner, type Partner } from "../../juju/doctor/relations.ts";
import { faultOf } from "../../juju/doctor/status.ts";
import { appOf, type Bag, type Context } from "../../juju/index.ts";
import { some } from "../../machine/messages.ts";
import { type KeyPair, subjectOf } from "../../pki/certificate.ts";
import { certificatesIn, flawOf, imminentExpiry, shareRoot } from "../../pki/flaws.ts";
import { type Identity, identityPaths } from "../../pki/store.ts";
import { expiryFault, findExpiry } from "./identity.ts";
import { type Key, keysRecord } from "./keys.ts";
import { addresseeOf, editionOf, readAnswer, readPair, readRequests, speaksOlder } from "./older-wire.ts";
import { answerTo, dataFor, refusalOf, refusedBy } from "./requests.ts";

const ENDPOINT = "certificates";

type Asked = ReturnType<typeof readRequests>["asked"];

interface Supply {
  readonly app: string;
  readonly sans: readonly string[];
  /** The bundles of the units that have answered in full. */
  readonly bundles: readonly string[];
}

/**
 * For an identity that is kept in `directory` and must name `addresses`. `checkIdentity` resolves to it. `checkNames`
 * may find why the CA refuses them.
 */
export function certificateChecks<C extends Context>(
  directory: string,
  addresses: (exam: Exam<C>) => Promise<readonly string[]>,
  checkNames: Check<C> = () => {},
): { checkSupply: Check<C, Supply | undefined>; checkIdentity: Check<C, Identity> } {
  const paths = identityPaths(directory);
  const checkSupply = (exam: Exam<C>) =>
    findSupply(exam, exam.host.files.read(paths.ca) ?? "", () => exam.given(checkNames));

  async function checkIdentity(exam: Exam<C>): Promise<Identity> {
    const { host, model, found, given } = exam;
    const read = (path: string) => host.files.read(path) ?? "";
    const load = ({ cert, key }: KeyPair) => ({ cert: read(cert), key: read(key) });
    const identity = { ca: read(paths.ca), server: load(paths.server), client: load(paths.client) };
    // A unit runs on what it has while its CA is away.
    const supply = await given(checkSupply).catch(() => undefined);
    const names = [...new Set([...(await addresses(exam)), ...(supply?.sans ?? [])])];
    const now = host.clock.now();

    const flawIn = (role: "server" | "client") => {
      const flaw = flawOf(identity[role], identity.ca, role === "server" ? names : [], now);
      return flaw && `${paths[role].cert} ${flaw}`;
    };
    const isForeign = supply && !supply.bundles.some((bundle) => shareRoot(bundle, identity.ca));
    const cause =
      (certificatesIn(identity.ca).length === 0 && `${paths.ca} is missing or damaged`) ||
      (isForeign && `${paths.ca} is not the CA that ${supply.app} gives the other units`) ||
      flawIn("server") ||
      flawIn("client");
    if (cause) {
      await given(checkSupply);
      found({ code: "bad-certificate", cause, mend: reconcile(model.unit.name) });
      return identity;
    }

    const expiry = findExpiry(identity, supply?.app, now);
    const role = (["server", "client"] as const).find((role) => imminentExpiry(identity[role].cert, now));
    // Everything still works, so the checks that rest on this one go on.
    if (role && supply && expiry?.action !== "rotate-ca") {
      const cause = `${paths[role].cert} expires at ${imminentExpiry(identity[role].cert, now)}, and has not been renewed`;
      const mend = `${reconcile(leaderOf(supply.app))} && ${reconcile(model.unit.name)}`;
      found({ code: "certificate-expiring", cause, mend, isMinor: true });
    } else if (expiry?.isUrgent) found({ ...faultOf(exam, expiryFault(expiry, supply?.app).fault), isMinor: true });
    return identity;
  }

  return { checkSupply, checkIdentity };
}

/** Of the CA whose certificates are in use. */
async function findSupply(
  exam: Exam,
  installedCa: string,
  explainRefusal: () => Promise<unknown>,
): Promise<Supply | undefined> {
  const { accounts = [], serving } = keysRecord(exam).read() ?? {};
  const partners: Partner[] = [];
  for (const relation of await exam.model.relations(ENDPOINT)) {
    const app = await relation.appName();
    if (app && (await relation.unitNames()).length > 0) partners.push({ relation, app });
  }
  const partner =
    partners.find(({ app }) => app === serving) ??
    (await findPartner(exam, ENDPOINT, serving ?? formerProvider(exam, installedCa) ?? "easyrsa"));
  if (!partner) return undefined;
  const keys = accounts.find(({ app }) => app === partner.app)?.keys ?? [];
  if (keys.length === 0 || speaksOlder(await partner.relation.ownUnit.read())) return findSent(exam, partner);
  const bag = await dataFor(partner.relation, keys);
  if (keys.some((key) => refusalOf(bag, key))) await explainRefusal();
  return findSigned(exam, partner.app, bag, keys);
}

function findSigned({ host, model, found }: Exam, app: string, bag: Bag, keys: readonly Key[]): Supply {
  const self = model.unit.name;
  const bundles: string[] = [];
  const answers = keys.map((key) => answerTo(bag, key));
  for (const [index, key] of keys.entries()) {
    const [answer, refusal] = [answers[index], refusalOf(bag, key)];
    const flaw = answer && flawOf(answer.pair, answer.roots, [], host.clock.now());
    if (answer) bundles.push(answer.roots);
    if (flaw) {
      // It is the unit that asks for a new one.
      const fault = faultOfFlaw(app, self, flaw, reconcile(self));
      found({ code: "no-certificates", ...fault });
    } else if (!answer && refusal) found({ ...refusedBy(app, refusal).fault, look: `juju status ${app}` });
    else if (!answer) {
      const cause = `${app} has not answered the request of ${self} on ${ENDPOINT}`;
      found({ code: "no-certificates", cause, mend: reconcile(leaderOf(app)) });
    }
  }
  const [server] = answers;
  return { app, sans: subjectOf(server?.pair.cert ?? "")?.sans ?? [], bundles };
}

async function findSent(exam: Exam, { relation, app }: Partner): Promise<Supply | undefined> {
  const { model, found } = exam;
  const own = await relation.ownUnit.read();
  const { asked } = readRequests(own);
  const server = asked.find(({ slot }) => slot.kind !== "client");
  if (!server) {
    found({
      cause: `${model.unit.name} has not asked ${app} for certificates`,
      mend: reconcile(model.unit.name),
    });
    return undefined;
  }

  const units = await relation.units();
  const speakers = units.filter(({ data }) => data.ca).sort((a, b) => editionOf(b.data) - editionOf(a.data));
  const faults = speakers.map(({ name, data }) => faultInAnswer(exam, name, data, asked, own.role === "etcd"));
  const bundles = speakers.flatMap(({ data }, index) => (!faults[index] && data.ca) || []);
  if (bundles.length === 0) {
    const cause = `The ${ENDPOINT} relation is there, but ${some(units.map(({ name }) => name))} has not answered on it`;
    found({ code: "no-certificates", ...(faults[0] ?? { cause, mend: reconcile(leaderOf(app)) }) });
  } else if (speakers.some(({ data }) => !shareRoot(data.ca ?? "", bundles[0] ?? ""))) {
    const names = speakers.map(({ name }) => name);
    found({ cause: `${some(names)} publish different CAs`, mend: reconcile(...names), isMinor: true });
  }
  return { app, sans: server.sans, bundles };
}

function faultInAnswer(
  { host, model }: Exam,
  unit: string,
  bag: Bag,
  asked: Asked,
  isShared: boolean,
): Fault | undefined {
  const self = model.unit.name;
  const answers = asked.map(({ slot, sans }) => ({ ...slot, sans, pair: readAnswer(bag, addresseeOf(self), slot) }));
  if (answers.some(({ pair }) => !pair))
    return { cause: `${unit} has not answered the request of ${self} on ${ENDPOINT}`, mend: reconcile(leaderOf(unit)) };

  const shared = isShared ? [{ sans: [], pair: readPair(bag, "client") }] : [];
  for (const { sans, pair } of [...answers, ...shared]) {
    if (!pair) {
      const cause = `The ${ENDPOINT} relation is there, but ${unit} has sent no client certificate on it: the Python charm sends that once, and not on a relation that is made again`;
      return { cause, mend: refresh(appOf(unit), "easyrsa") };
    }
    const flaw = flawOf({ ...pair, cert: `${pair.cert}\n${bag.chain ?? ""}` }, bag.ca ?? "", sans, host.clock.now());
    if (flaw) return faultOfFlaw(unit, self, flaw, reconcile(leaderOf(unit)));
  }
  return undefined;
}

function faultOfFlaw(giver: string, self: string, flaw: string, mend: string): Fault {
  const cause = `The certificate that ${giver} gives ${self} ${flaw}`;
  const clocks = `juju exec --unit ${giver.includes("/") ? giver : leaderOf(giver)},${self} -- date --utc`;
  return flaw.includes("clock") ? { cause, look: clocks } : { cause, mend };
}

/** Juju forgets who was on a relation, but easyrsa names its root after its application and its model. */
function formerProvider({ model }: Exam, ca: string): string | undefined {
  const named = new RegExp(`^CN=([a-z][a-z0-9-]*) CA of ${model.uuid.slice(0, 8)}`, "m");
  return certificatesIn(ca)
    .map(({ subject }) => named.exec(subject)?.[1])
    .find(Boolean);
}
