import { isDeepStrictEqual } from "node:util";
import type { CertificateRequest, Reply, Requester } from "../../interfaces/tls-certificates/index.ts";
import { type Agenda, active } from "../../juju/index.ts";
import { type KeyPair, verifyPair } from "../../pki/certificate.ts";
import { keepAuthority } from "./authority.ts";
import type { EasyRsa } from "./declarations.ts";
import { dueTime, fulfils } from "./fit.ts";
import { forgetOthers, recall, record } from "./ledger.ts";
import { proclamationOf } from "./rotation/stages.ts";
import { describeRoots } from "./rotation/status.ts";
import { NEVER, nextRenewal, noteRenewal } from "./schedule.ts";
import { standBy } from "./standby.ts";

/** Pairs to try before a new one is issued. */
export type Spares = (unit: string, commonName: string) => readonly KeyPair[];

interface Terms {
  readonly spares?: Spares;
  readonly renewsAll?: boolean;
}

/** The leader answers every request on every relation, from the requests as they stand. */
export async function answerRequests(context: EasyRsa): Promise<void> {
  const { host, model, need, report } = context;
  if (!(await model.unit.isLeader())) return standBy(context);

  const authority = await need(keepAuthority);
  const named = await model.agenda(["client"]);
  const isDue = host.clock.now().getTime() >= (await nextRenewal(context, authority));
  const agenda = isDue ? named.widen() : named;
  const { refusal, unfinished } = agenda.units?.size === 0 ? NOTHING_TO_DO : await serveAll(context, agenda);
  agenda.close(unfinished);

  const clients = await Promise.all((await model.relations("client")).map((relation) => relation.unitNames()));
  const summary = `Certificate Authority ${clients.flat().length > 0 ? "connected" : "ready"}.`;
  const { name, message } = (await describeRoots(context, authority)) ?? active(summary);
  report({ name, message: refusal ? `${message.replace(/\.$/, "")}. Refused ${refusal}` : message });
}

const NOTHING_TO_DO = { refusal: undefined, unfinished: [] };

export async function serveAll(context: EasyRsa, agenda: Agenda, terms: Terms = {}) {
  const { relations, need } = context;
  const authority = await need(keepAuthority);
  const requesters = await relations.client.requesters();
  const byUnit = new Map<string, Requester[]>();
  for (const requester of requesters.filter(({ requests }) => requests.length > 0)) {
    byUnit.set(requester.unit, [...(byUnit.get(requester.unit) ?? []), requester]);
  }
  const replies: Reply[] = [];
  let due = agenda.units ? await nextRenewal(context, authority) : NEVER;
  for (const [unit, ofUnit] of byUnit) {
    const served = await serve(context, unit, ofUnit, agenda, terms);
    replies.push(...served.replies);
    due = Math.min(due, served.due);
  }
  await relations.client.publish(proclamationOf(authority), replies);
  noteRenewal(context, authority, due);
  const awaited = await forgetOthers(context, new Set(byUnit.keys()), agenda);

  const refused = requesters.filter(({ problems }) => problems.length > 0);
  const [refusal] = refused.map(({ unit, problems }) => `${unit}: ${problems[0]}`);
  return { units: byUnit.size, refusal, unfinished: [...awaited, ...refused.map(({ unit }) => unit)] };
}

/** Pairs are found per unit, never per common name, so no unit is given another's key. */
async function serve(context: EasyRsa, unit: string, requesters: Requester[], agenda: Agenda, terms: Terms) {
  const { model, need } = context;
  const { root, keepsWayBack } = await need(keepAuthority);
  const replies: Reply[] = [];
  let hasChanged = false;
  let due = NEVER;
  for (const requester of requesters) {
    const answers = [];
    for (const request of requester.requests) {
      const { slot, published } = request;
      // Checking signatures is most of this charm's work.
      if (published && !agenda.includes(unit)) {
        answers.push({ slot, pair: published });
        continue;
      }
      const known = terms.renewsAll ? undefined : await findPair(context, requester, request, terms.spares);
      const pair = known ?? (await issuePair(context, unit, request));
      const certificate = verifyPair(pair, root.cert);
      if (certificate) due = Math.min(due, dueTime(certificate).getTime());
      hasChanged ||= pair.cert !== published?.cert;
      answers.push({ slot, pair });
    }
    replies.push({ requester, answers });
  }
  const pairs = replies.flatMap(({ answers }) => answers.map(({ pair }) => pair));
  // What the Python charm published is in no ledger, and the next leader will need it.
  if (keepsWayBack && agenda.includes(unit)) hasChanged ||= !isDeepStrictEqual(await recall(model, unit), pairs);
  if (hasChanged) await record(model, unit, pairs);
  return { replies, due };
}

async function findPair(context: EasyRsa, requester: Requester, request: CertificateRequest, spares?: Spares) {
  const { root, edition } = await context.need(keepAuthority);
  const fits = (pair: KeyPair) => fulfils(context, pair, request, root);
  const standing = [request.published ?? []].flat().filter(fits);
  // What this unit said in an earlier edition, another leader may have renewed since.
  if (standing[0] && requester.edition === edition) return standing[0];
  const recorded = await recall(context.model, requester.unit);
  return [...recorded, ...standing, ...(spares?.(requester.unit, request.commonName) ?? [])].find(fits);
}

async function issuePair({ host, options, log, need }: EasyRsa, unit: string, request: CertificateRequest) {
  log.info(`Issuing a certificate for ${request.commonName} to ${unit}`);
  const { issue } = await import("../../pki/issuer.ts");
  return issue(host, (await need(keepAuthority)).root, request, request.isForServer, options["certificate-lifetime"]);
}
