import { isDeepStrictEqual } from "node:util";
import type { V1Secret } from "@kubernetes/client-node";
import { blocked, type Context } from "../../juju/index.ts";
import { ALPHANUMERIC, randomText } from "../../machine/random.ts";
import type { KubeClient } from "../client.ts";
import { type Claim, fromSecret, SECRET_TYPE, SECRETS, type Token, toSecret, UNCLAIMED } from "./token.ts";

/** The cluster's bearer tokens, one Secret each in kube-system. It is the truth: relation data only repeats it. */
export class TokenStore {
  readonly #byOwner = new Map<string, Token[]>();
  readonly #byUser = new Map<string, Token[]>();

  private constructor(
    private readonly context: Context,
    private readonly api: KubeClient,
  ) {}

  /** One request, however many tokens there are. */
  static async open(context: Context, api: KubeClient): Promise<TokenStore> {
    const store = new TokenStore(context, api);
    for (const secret of await api.list<V1Secret>(SECRETS, { fieldSelector: `type=${SECRET_TYPE}` }))
      store.#add(secret);
    return store;
  }

  all(): Token[] {
    return [...this.#byOwner.values()].flat();
  }

  ownedBy(owner: string): readonly Token[] {
    return this.#byOwner.get(owner) ?? [];
  }

  /** Why a claim cannot be met: its user is somebody else's. Should two ever hold one user, the earlier keeps it. */
  conflictOf({ owner, user }: Claim): string | undefined {
    const [first] = (this.#byUser.get(user) ?? []).toSorted((a, b) => a.issuedAt - b.issuedAt);
    return first && first.owner !== owner ? `user ${user} belongs to ${first.owner}` : undefined;
  }

  /** The newest token for the claim, minted if there is none or if the claim has changed. Check `conflictOf` first. */
  async ensure(claim: Claim): Promise<Token> {
    const newest = this.newest(claim);
    const fits = newest?.user === claim.user && isDeepStrictEqual(newest.groups, claim.groups);
    return fits ? newest : this.replace(claim);
  }

  newest({ owner, purpose, user }: Claim): Token | undefined {
    const line = this.ownedBy(owner).filter((token) =>
      token.purpose ? token.purpose === purpose : token.user === user,
    );
    return line.toSorted((a, b) => b.generation - a.generation)[0];
  }

  /** Mints the next generation. The one before works until it is revoked. */
  async replace(claim: Claim): Promise<Token> {
    const { host, log } = this.context;
    const generation = (this.newest(claim)?.generation ?? 0) + 1;
    const value = `${claim.owner}::${randomText(host, 32, ALPHANUMERIC)}`;
    const secret = toSecret(claim, generation, value, host.clock.now());
    const path = `${SECRETS}/${secret.metadata?.name}`;
    const token = this.#add((await this.api.create(SECRETS, secret)) ?? (await this.api.get<V1Secret>(path)) ?? {});
    // Whoever took the name first must have minted the same thing, or this would hand out somebody else's token.
    if (token?.owner !== claim.owner || token.user !== claim.user) {
      throw blocked(`Secret kube-system/${secret.metadata?.name} is not the token that it should be: delete it`);
    }
    log.info(`Issued a token for ${claim.user} to ${claim.owner}`);
    return token;
  }

  async revoke(token: Token, reason: string): Promise<void> {
    await this.api.delete(`${SECRETS}/${token.name}`);
    for (const [index, key] of this.#indexes(token))
      index.set(key, index.get(key)?.filter((other) => other !== token) ?? []);
    this.context.log.info(`Revoked a token of ${token.owner} for ${token.user}: ${reason}`);
  }

  /** Starts the token's grace period or, given undefined, calls it off. It is kept on the Secret to outlast leaders. */
  async markUnclaimed(token: Token, since: Date | undefined): Promise<void> {
    await this.api.patch(`${SECRETS}/${token.name}`, {
      metadata: { annotations: { [UNCLAIMED]: since?.toISOString() ?? null } },
    });
  }

  #add(secret: V1Secret): Token | undefined {
    const token = fromSecret(secret);
    if (!token) return undefined;
    this.context.model.conceal(token.value);
    for (const [index, key] of this.#indexes(token)) index.set(key, [...(index.get(key) ?? []), token]);
    return token;
  }

  #indexes({ owner, user }: Token) {
    return [
      [this.#byOwner, owner],
      [this.#byUser, user],
    ] as const;
  }
}
