/** Extra tokens, such as the one for monitoring, from the control plane to the units that ask. */

import * as v from "valibot";
import { type Bag, endpoint, type Relation, readUntrustedJson } from "../juju/index.ts";
import {
  CredentialProvider,
  CredentialRequirer,
  type Decision,
  type Format,
  type Requester,
  readRequester,
  type Scope,
} from "./credential-exchange.ts";

const INTERFACE = "tokens";

/** Keyed by user. In a request the values are groups, and in an answer they are tokens. */
export type ByUser = Readonly<Record<string, string>>;

// On its own, `record` takes a list for a map from its indexes.
const byUser = v.pipe(
  v.unknown(),
  v.check((value) => !Array.isArray(value)),
  v.record(v.string(), v.string()),
);
const MOST_USERS = 50;

const sorted = (entries: ByUser) => JSON.stringify(Object.fromEntries(Object.entries(entries).sort()));
/** The requests or the tokens in a databag or a secret. */
export const readByUser = (text: string | undefined): ByUser => readUntrustedJson(byUser, text) ?? {};

function tokenIn({ tokens }: Bag, user: string): ByUser | undefined {
  const token = readByUser(tokens)[user];
  return token ? { [user]: token } : undefined;
}

const FORMAT: Format<ByUser> = {
  key: "tokens",
  toSecret: (tokens) => ({ tokens: sorted(tokens) }),
  fromSecret: tokenIn,
  fromUnitData: tokenIn,
};

export interface TokensRequest extends Requester {
  readonly groups: ByUser;
}

export class TokensProvider extends CredentialProvider<TokensRequest, ByUser> {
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
        else if (Object.keys(groups).length > 0)
          requests.push({ ...readRequester(relation, unit, Object.keys(groups), !wantsUnitData(name)), groups });
      }
    }
    return requests;
  }

  /** Leader only. Whether unit data has all that a request asks for. */
  async isMirrored({ relation, groups }: TokensRequest): Promise<boolean> {
    const plain = readByUser((await relation.ownUnit.read()).tokens);
    return Object.keys(groups).every((user) => plain[user]);
  }

  /** Unit data always has `tokens`, since Python requirers do not ask until they see it. */
  protected async mirror({ ownUnit }: Relation, decisions: readonly Decision<TokensRequest, ByUser>[], scope: Scope) {
    const before = Object.entries(readByUser((await ownUnit.read()).tokens));
    const standing = before.filter(([, token]) => !scope.includesToken(token));
    const plain = decisions.flatMap((decision) =>
      "tokens" in decision && !decision.request.requestId ? Object.entries(decision.tokens) : [],
    );
    ownUnit.update({ tokens: sorted(Object.fromEntries([...standing, ...plain])) });
    return [];
  }
}

export class TokensRequirer extends CredentialRequirer<ByUser> {
  /**
   * Asks for one user's token, and stops the step until it has come. Resolves to undefined without a relation.
   * `accepts` is asked to choose among copies that differ.
   */
  async obtain(user: string, group: string, accepts: (token: string) => Promise<boolean>): Promise<string | undefined> {
    const [relation] = await this.endpoint.relations();
    if (!relation) return undefined;
    await this.ask(relation, { requests: sorted({ [user]: group }) });
    const supply = await this.supply(relation, user);
    const distinct = new Set(supply.copies.flatMap(({ tokens }) => tokens?.[user] ?? []));
    for (const token of distinct) {
      if (distinct.size > 1 && !(await accepts(token))) continue;
      await this.confirm({ [user]: token });
      return token;
    }
    throw await this.lackOf(supply, `the token of ${user}`);
  }

  /** The user that this unit has asked for, if it has. */
  async userAskedFor({ ownUnit }: Relation): Promise<string | undefined> {
    return Object.keys(readByUser((await ownUnit.read()).requests))[0];
  }
}

export const provider = endpoint({ interface: INTERFACE }, (bound) => new TokensProvider(bound, FORMAT));
export const requirer = endpoint({ interface: INTERFACE, limit: 1 }, (bound) => new TokensRequirer(bound, FORMAT));
