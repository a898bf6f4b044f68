import {
  active,
  type BoundEndpoint,
  endpoint,
  observe,
  type Relation,
  type Status,
  type Unmet,
  waiting,
} from "../../juju/index.ts";
import { machineNote } from "../../machine/record.ts";
import { sortedSans } from "../../pki/names.ts";
import { type Identity, identityPaths, loadIdentity, saveIdentity } from "../../pki/store.ts";
import { missingRelation } from "../missing.ts";
import { expiryFault, findExpiry } from "./identity.ts";
import { type Account, type Keys, keysRecord } from "./keys.ts";
import { askForKeys, isKnownAsOlder, olderBags, stopAskingForKeys, withdrawRequest } from "./older-requests.ts";
import { askToSign, dataFor } from "./requests.ts";
import { bundleOf, challengesMet, chooseSource, type Source, withBridge } from "./sources.ts";
import type { IdentityRequest, Supply } from "./supply.ts";
import { CONFIRMED, INTERFACE, REQUESTS, SHARED_CLIENT, type Stage, speaksV4 } from "./wire.ts";

export class CertificatesRequirer {
  /** What each CA wants confirmed about the identity that this hook has installed. */
  #challenges = new Map<Relation, { stage: Stage; challenge: string }>();

  constructor(private readonly endpoint: BoundEndpoint) {}

  /**
   * Asks for an identity and keeps it in `directory`. While the CA is absent or behind, the identity already there
   * stays in use, and `report` is told why. It is also told of an expiry that the CA is not seeing to.
   *
   * Every related CA is asked and trusted. The certificates are the first one's, until it hands over or goes.
   */
  async install(
    request: IdentityRequest,
    directory: string,
    report: (problem: Status | Unmet) => void,
  ): Promise<Identity> {
    const { host, name } = this.endpoint;
    const record = keysRecord(this.endpoint);
    const before = record.read() ?? { accounts: [] };
    const paths = identityPaths(directory);
    const wanted = { ...request, sans: sortedSans([request.commonName, ...request.sans]) };
    const sources = await this.#askAll(wanted, before, host.files.read(paths.server.cert));

    const { source, keys } = chooseSource(sources, before, host.files.read(paths.ca), host.clock.now());
    // First, since an answer is of no use without its key. With no relation, the same CA may be back with the same answers.
    if (source) record.write(keys);

    const problems = sources.filter(({ pairs }) => !pairs).map(({ app, problem }) => problem ?? this.#waitFor(app));
    if (!source) problems.push(missingRelation(this.endpoint, "easyrsa"));
    const held = source?.pairs ? withBridge(source.pairs, keys) : loadIdentity(host.files, directory);
    if (!held) throw problems[0];
    problems.forEach(report);
    // A CA that has stopped answering must not keep its successor from being trusted.
    const isSettled = source?.roots && source.app === keys.serving;
    const identity = { ...held, ca: isSettled ? bundleOf(keys) : (host.files.read(paths.ca) ?? "") };
    saveIdentity(host.files, directory, identity);
    if (source?.pairs) this.#challenges = challengesMet(sources);

    const look = async () => findExpiry(identity, source?.app, host.clock.now());
    const expiry = await observe(this.endpoint, { on: ["expiry", identity, source?.app] }, look);
    if (expiry) report(expiry.isUrgent ? expiryFault(expiry, source?.app) : active(`Ready. ${expiry.message}`));
    const idle = sources.find((each) => each !== source);
    if (idle) report(active(`Ready. Uses ${name} from ${source?.app}, and also trusts ${idle.app}`));
    return identity;
  }

  /**
   * Lets a rotation of the CA, or a move to another, go on. Call it after `install`. Only during one is `ensureInUse`
   * called, which has to stop the step unless every daemon runs on the installed identity.
   */
  async confirm(ensureInUse: (stage: Stage) => Promise<unknown>): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ [CONFIRMED]: undefined });
    for (const [{ ownUnit }, { stage, challenge }] of this.#challenges) {
      await ensureInUse(stage);
      ownUnit.update({ [CONFIRMED]: challenge });
    }
  }

  /** For a unit that has come to need nothing of the CA: it asks for nothing, and holds no rotation up. */
  async standAside(): Promise<void> {
    for (const relation of await this.endpoint.relations()) {
      withdrawRequest(relation);
      // An earlier easyrsa waits for every related unit.
      relation.ownUnit.update({ [CONFIRMED]: (await olderBags(this.endpoint, relation))[0]?.rotation });
    }
  }

  /** The oldest relation first. Its CA is told the roots of the next, so that it can hand over. */
  async #askAll(request: IdentityRequest, { accounts }: Keys, installed: string | undefined): Promise<Source[]> {
    const sources: Source[] = [];
    for (const relation of (await this.endpoint.relations()).toSorted((a, b) => a.id - b.id)) {
      const app = (await relation.appName()) ?? "the CA";
      const account = accounts.find((each) => each.app === app) ?? { app, keys: [] };
      const supply = await this.#ask(relation, request, account, installed);
      sources.push({ ...account, ...supply, roots: supply.roots ?? account.roots, relation });
    }
    for (const [index, { relation }] of sources.entries())
      relation.ownUnit.update({ successor: index === 0 ? sources[1]?.roots : undefined });
    return sources;
  }

  async #ask(
    relation: Relation,
    request: IdentityRequest,
    { keys }: Account,
    installed: string | undefined,
  ): Promise<Supply & Pick<Account, "keys">> {
    const { endpoint } = this;
    const isV4 = speaksV4(await dataFor(relation, keys));
    // Only the older format has one pair for all of etcd's members and clients.
    const isOlder = request.clientName === SHARED_CLIENT || (!isV4 && (await isKnownAsOlder(endpoint, relation)));
    // Until a unit of the CA's is there, nothing tells which format or which kind of key it takes.
    if (!isV4 && !isOlder && keys.length === 0 && (await relation.unitNames()).length === 0) return { keys };

    relation.ownUnit.update({ role: request.role, machine: this.#machine(), shared: request.shared?.join(" ") });
    if (isOlder) {
      relation.ownUnit.update({ [REQUESTS]: undefined });
      return { ...(await askForKeys(endpoint, relation, request, installed)), keys: [] };
    }
    const inherited = await stopAskingForKeys(endpoint.model.unit, relation, request);
    return askToSign(endpoint, relation, { ...request, sans: sortedSans([...request.sans, ...inherited]) }, keys);
  }

  /** By this, easyrsa knows the units that may have the same names. Another machine cannot guess it. */
  #machine(): string {
    const { host } = this.endpoint;
    const note = machineNote(host.files, "certificates-machine");
    const mark = note.read() ?? host.randomBytes(16).toString("hex");
    note.write(mark);
    return mark;
  }

  #waitFor(app: string): Unmet {
    const details = { code: "no-certificates", subject: `${this.endpoint.name}-relation` };
    return waiting(`Waiting for certificates from ${app}`, details);
  }
}

export const requirer = endpoint({ interface: INTERFACE }, (bound) => new CertificatesRequirer(bound));
