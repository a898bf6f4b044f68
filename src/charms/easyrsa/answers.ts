import { isDeepStrictEqual } from "node:util";
import type { CertificateRequest, Reply, Requester } from "../../interfaces/tls-certificates/index.ts";
import { type Agenda, active } from "../../juju/index.ts";
import { type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { type Authority, keepAuthority } from "./authority.ts";
import type { EasyRsa } from "./declarations.ts";
import { forgetOthers, recall, record } from "./ledger.ts";

/** The leader answers every request on every relation, from the requests as they stand. A follower says nothing. */
export async function answerRequests(context: EasyRsa): Promise<void> {
  const { model, relations, need, report } = context;
  if (!(await model.unit.isLeader())) {
    await relations.client.withdraw();
    return report(active("Standing by"));
  }

  const authority = await need(keepAuthority);
  const agenda = await model.agenda(["client"]);
  const { refusal, unfinished } = agenda.units?.size === 0 ? NOTHING_TO_DO : await serveAll(context, authority, agenda);
  agenda.close(unfinished);

  const clients = await Promise.all((await model.relations("client")).map((relation) => relation.unitNames()));
  const summary = `Certificate Authority ${clients.flat().length > 0 ? "connected" : "ready"}.`;
  report(active(refusal ? `${summary} Refused ${refusal}` : summary));
}

const NOTHING_TO_DO = { refusal: undefined, unfinished: [] };

async function serveAll(context: EasyRsa, { root, sharedClient }: Authority, agenda: Agenda) {
  const { relations } = context;
  const requesters = await relations.client.requesters();
  const byUnit = new Map<string, Requester[]>();
  for (const requester of requesters.filter(({ requests }) => requests.length > 0)) {
    byUnit.set(requester.unit, [...(byUnit.get(requester.unit) ?? []), requester]);
  }
  const replies: Reply[] = [];
  for (const [unit, ofUnit] of byUnit) replies.push(...(await serve(context, root, unit, ofUnit, agenda)));
  await relations.client.publish(root.cert, sharedClient, replies);
  const awaited = await forgetOthers(context, new Set(byUnit.keys()), agenda);

  const refused = requesters.filter(({ problems }) => problems.length > 0);
  const [refusal] = refused.map(({ unit, problems }) => `${unit}: ${problems[0]}`);
  return { refusal, unfinished: [...awaited, ...refused.map(({ unit }) => unit)] };
}

/** Pairs are found per unit, never per common name, so no unit is given another's key. */
async function serve(
  { model, host, log }: EasyRsa,
  root: KeyPair,
  unit: string,
  requesters: Requester[],
  agenda: Agenda,
): Promise<Reply[]> {
  const pairFor = async (request: CertificateRequest): Promise<KeyPair> => {
    // Checking signatures is most of this charm's work.
    if (request.published && !agenda.includes(unit)) return request.published;
    const fits = (pair: KeyPair) => fulfils(pair, request, root, host.clock.now());
    const known =
      request.published && fits(request.published) ? request.published : (await recall(model, unit)).find(fits);
    if (known) return known;
    log.info(`Issuing a certificate for ${request.commonName} to ${unit}`);
    const { issue } = await import("../../pki/issuer.ts");
    return issue(host, root, request, request.isForServer);
  };

  const replies: Reply[] = [];
  let hasChanged = false;
  for (const requester of requesters) {
    const answers = [];
    for (const request of requester.requests) {
      const pair = await pairFor(request);
      hasChanged ||= pair !== request.published;
      answers.push({ slot: request.slot, pair });
    }
    replies.push({ requester, answers });
  }
  if (hasChanged)
    await record(
      model,
      unit,
      replies.flatMap(({ answers }) => answers.map(({ pair }) => pair)),
    );
  return replies;
}

function fulfils(pair: KeyPair, request: CertificateRequest, root: KeyPair, now: Date): boolean {
  const certificate = verifyPair(pair, root.cert);
  return (
    certificate?.commonName === request.commonName &&
    certificate.isForServer === request.isForServer &&
    isDeepStrictEqual(certificate.sans, request.sans) &&
    certificate.notAfter > now
  );
}
