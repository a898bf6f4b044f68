/** Extra tokens, such as the one for monitoring, from the control plane to the units that ask. */

import * as v from "valibot";
import {
  type Bag,
  type BoundEndpoint,
  endpoint,
  readUntrustedJson,
  type SecretContent,
  waiting,
} from "../juju/index.ts";
import {
  Answers,
  Inbox,
  markerOf,
  type Requester,
  readRequester,
  type Scope,
  withOnly,
} from "./credential-exchange.ts";

const INTERFACE = "tokens";

/** Keyed by user. In a request the values are groups, and in an answer they are tokens. */
type ByUser = Readonly<Record<string, string>>;

// On its own, `record` takes a list for a map from its indexes.
const byUser = v.pipe(
  v.unknown(),
  v.check((value) => !Array.isArray(value)),
  v.record(v.string(), v.string()),
);
const MOST_USERS = 50;

const sorted = (entries: ByUser) => JSON.stringify(Object.fromEntries(Object.entries(entries).sort()));
const toSecret = (tokens: ByUser): SecretContent => ({ tokens: sorted(tokens) });
const usersOf = (groups: ByUser) => Object.keys(groups).sort().join(",");

/** The requests or the tokens in a databag or a secret. */
export const readByUser = (text: string | undefined): ByUser => readUntrustedJson(byUser, text) ?? {};

export interface TokensRequest extends Requester {
  readonly groups: ByUser;
}

export type TokensDecision = { readonly request: TokensRequest } & (
  | { readonly tokens: ByUser }
  | { readonly refused: string }
);

export class TokensProvider {
  readonly #answers: Answers;

  constructor(private readonly endpoint: BoundEndpoint) {
    this.#answers = new Answers(endpoint, "tokens");
  }

  /**
   * This interface has no key for schemas, so a unit's `kube-control` request decides where its answer goes. That also
   * holds after a refresh back to Python, which leaves the request id behind.
   */
  async requests(wantsUnitData: (unit: string) => boolean, only?: (unit: string) => boolean): Promise<TokensRequest[]> {
    const requests: TokensRequest[] = [];
    for (const relation of await this.endpoint.relations()) {
      for (const unit of await relation.units({ only })) {
        const { name, data } = unit;
        const groups = readUntrustedJson(v.pipe(byUser, v.maxEntries(MOST_USERS)), data.requests ?? "{}");
        if (!groups) this.endpoint.log.warn(`Ignoring the malformed token requests of ${name}`);
        else if (usersOf(groups))
          requests.push({ ...readRequester(relation, unit, Object.keys(groups), !wantsUnitData(name)), groups });
      }
    }
    return requests;
  }

  isInUse(request: TokensRequest, tokens: ByUser): boolean {
    return request.markerInUse === markerOf(toSecret(tokens));
  }

  /**
   * Leader only. Unit data always has `tokens`, since Python requirers do not ask until they see it. Resolves to the
   * units whose answer could not be delivered.
   */
  async answer(decisions: readonly TokensDecision[], scope: Scope): Promise<string[]> {
    const undelivered: string[] = [];
    for (const relation of await this.endpoint.relations()) {
      const here = decisions.filter(({ request }) => request.relation === relation);
      const inSchema = here.map(({ request, ...outcome }) => ({
        requester: request,
        user: usersOf(request.groups),
        ...("tokens" in outcome ? { content: toSecret(outcome.tokens) } : outcome),
      }));
      undelivered.push(...(await this.#answers.publish(relation, inSchema, scope)));
      const before = Object.entries(readUntrustedJson(byUser, (await relation.ownUnit.read()).tokens) ?? {});
      const standing = before.filter(([, token]) => !scope.includesToken(token));
      const plain = here.flatMap((decision) =>
        "tokens" in decision && !decision.request.requestId ? Object.entries(decision.tokens) : [],
      );
      relation.ownUnit.update({ tokens: sorted(Object.fromEntries([...standing, ...plain])) });
    }
    return undelivered;
  }

  forget(owner: string): Promise<void> {
    return this.#answers.forget(owner);
  }

  async withdraw(): Promise<void> {
    for (const { ownUnit } of await this.endpoint.relations()) ownUnit.update({ tokens: undefined });
  }
}

export class TokensRequirer {
  readonly #inbox: Inbox;

  constructor(private readonly endpoint: BoundEndpoint) {
    this.#inbox = new Inbox(endpoint, "tokens");
  }

  /**
   * Asks for one user's token, and stops the step until it has come. Resolves to undefined without a relation.
   * Python control planes leave stale copies behind, and `accepts` is asked to choose among those that differ.
   */
  async obtain(user: string, group: string, accepts: (token: string) => Promise<boolean>): Promise<string | undefined> {
    const [relation] = await this.endpoint.relations();
    if (!relation) return undefined;
    await this.#inbox.open(relation);
    relation.ownUnit.update({ requests: sorted({ [user]: group }) });

    const tokenIn = (bag: Bag | undefined) => readUntrustedJson(byUser, bag?.tokens)?.[user] || [];
    const excerpt = { id: user, of: (bag: Bag) => withOnly(bag, "tokens", user) };
    const plain = (await relation.units({ excerpt })).flatMap(({ data }) => tokenIn(data));
    const fromLeader = await this.#inbox.read(relation, user, { mayBeStale: plain.length > 0 });
    const copies = new Set([tokenIn(fromLeader), plain].flat());
    for (const token of copies) {
      this.endpoint.model.conceal(token);
      if (copies.size > 1 && !(await accepts(token))) continue;
      await this.#inbox.confirm(markerOf(toSecret({ [user]: token })));
      return token;
    }
    throw waiting(`Waiting for the token of ${user}`);
  }
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new TokensProvider(bound));
export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new TokensRequirer(bound));
