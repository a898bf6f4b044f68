import { isDeepStrictEqual } from "node:util";
import type { CertificateRequest, Reply, Requester } from "../../interfaces/tls-certificates/index.ts";
import { type Agenda, active } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";
import { keepAuthority } from "./authority.ts";
import type { EasyRsa } from "./declarations.ts";
import { fulfils } from "./fit.ts";
import { forgetOthers, recall, record } from "./ledger.ts";
import { standBy } from "./standby.ts";

/** Pairs to try before a new one is issued. */
export type Spares = (unit: string, commonName: string) => readonly KeyPair[];

/** The leader answers every request on every relation, from the requests as they stand. */
export async function answerRequests(context: EasyRsa): Promise<void> {
  const { model, need, report } = context;
  if (!(await model.unit.isLeader())) return standBy(context);

  await need(keepAuthority);
  const agenda = await model.agenda(["client"]);
  const { refusal, unfinished } = agenda.units?.size === 0 ? NOTHING_TO_DO : await serveAll(context, agenda);
  agenda.close(unfinished);

  const clients = await Promise.all((await model.relations("client")).map((relation) => relation.unitNames()));
  const summary = `Certificate Authority ${clients.flat().length > 0 ? "connected" : "ready"}.`;
  report(active(refusal ? `${summary} Refused ${refusal}` : summary));
}

const NOTHING_TO_DO = { refusal: undefined, unfinished: [] };

export async function serveAll(context: EasyRsa, agenda: Agenda, spares: Spares = () => []) {
  const { relations, need } = context;
  const { root, sharedClient } = await need(keepAuthority);
  const requesters = await relations.client.requesters();
  const byUnit = new Map<string, Requester[]>();
  for (const requester of requesters.filter(({ requests }) => requests.length > 0)) {
    byUnit.set(requester.unit, [...(byUnit.get(requester.unit) ?? []), requester]);
  }
  const replies: Reply[] = [];
  for (const [unit, ofUnit] of byUnit) replies.push(...(await serve(context, unit, ofUnit, agenda, spares)));
  await relations.client.publish(root.cert, sharedClient, replies);
  const awaited = await forgetOthers(context, new Set(byUnit.keys()), agenda);

  const refused = requesters.filter(({ problems }) => problems.length > 0);
  const [refusal] = refused.map(({ unit, problems }) => `${unit}: ${problems[0]}`);
  return { refusal, unfinished: [...awaited, ...refused.map(({ unit }) => unit)] };
}

/** Pairs are found per unit, never per common name, so no unit is given another's key. */
async function serve(
  { model, host, log, need }: EasyRsa,
  unit: string,
  requesters: Requester[],
  agenda: Agenda,
  spares: Spares,
): Promise<Reply[]> {
  const { root, keepsWayBack } = await need(keepAuthority);
  const pairFor = async (request: CertificateRequest): Promise<KeyPair> => {
    // Checking signatures is most of this charm's work.
    if (request.published && !agenda.includes(unit)) return request.published;
    const fits = (pair: KeyPair) => fulfils(pair, request, root, host.clock.now());
    if (request.published && fits(request.published)) return request.published;
    const known = [...(await recall(model, unit)), ...spares(unit, request.commonName)].find(fits);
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
  const pairs = replies.flatMap(({ answers }) => answers.map(({ pair }) => pair));
  // What the Python charm published is in no ledger, and the next leader will need it.
  if (keepsWayBack && agenda.includes(unit)) hasChanged ||= !isDeepStrictEqual(await recall(model, unit), pairs);
  if (hasChanged) await record(model, unit, pairs);
  return replies;
}
