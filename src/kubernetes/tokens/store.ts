import { isDeepStrictEqual } from "node:util";
import type { V1ObjectMeta, V1Secret } from "@kubernetes/client-node";
import { blocked, type Context } from "../../juju/index.ts";
import { compareText } from "../../machine/order.ts";
import { ALPHANUMERIC, randomText } from "../../machine/random.ts";
import type { KubeClient } from "../client.ts";
import { TokenSecrets } from "./secrets.ts";
import {
  type Claim,
  fromSecret,
  INDEX_LABELS,
  indexValueOf,
  isDamaged,
  isUnit,
  SECRETS,
  type Token,
  toSecret,
  UNCLAIMED,
} from "./token.ts";

type Index = keyof typeof INDEX_LABELS;

/** With more names than this, listing everything is no dearer than selecting. */
const MOST_SELECTED = 200;

/**
 * The cluster's bearer tokens, one Secret each in kube-system. It is the truth: relation data only repeats it.
 * Tokens are fetched by owner and by user as they are needed, and `load` gets many in one go.
 */
export class TokenStore {
  readonly #tokens = { owner: new Map<string, Token[]>(), user: new Map<string, Token[]>() };
  readonly #loaded = { owner: new Set<string>(), user: new Set<string>() };
  readonly #ownerByValue = new Map<string, string>();
  #isComplete = false;
  #hasUnlabelled = false;

  readonly #secrets: TokenSecrets;

  constructor(
    private readonly context: Context,
    private readonly api: KubeClient,
  ) {
    this.#secrets = new TokenSecrets(api, context.model.unit.state);
  }

  async loadAll(): Promise<void> {
    if (!this.#isComplete) await this.#fetch("");
    this.#isComplete = true;
  }

  async load(wanted: Partial<Record<Index, Iterable<string>>>): Promise<void> {
    if (this.#isComplete) return;
    const selectors: string[] = [];
    for (const index of ["owner", "user"] as const) {
      const names = [...new Set(wanted[index])].filter((name) => !this.#loaded[index].has(name));
      if (names.length > MOST_SELECTED) return this.loadAll();
      if (names.length > 0) selectors.push(`${INDEX_LABELS[index]} in (${names.map(indexValueOf)})`);
    }
    if (selectors.length === 0) return;
    // Secrets that others made have no labels, and could be anybody's.
    if (!this.#hasUnlabelled) selectors.push(`!${INDEX_LABELS.owner}`);
    await Promise.all(selectors.map((selector) => this.#fetch(selector)));
    this.#hasUnlabelled = true;
    for (const index of ["owner", "user"] as const)
      for (const name of wanted[index] ?? []) this.#loaded[index].add(name);
  }

  /** Those loaded so far. */
  all(): Token[] {
    return [...this.#tokens.owner.values()].flat();
  }

  /** Load the owner first. */
  ownedBy(owner: string): readonly Token[] {
    return this.#tokens.owner.get(owner) ?? [];
  }

  /** Whose a loaded token is, or was until this hook revoked it. */
  ownerOf(value: string): string | undefined {
    return this.#ownerByValue.get(value);
  }

  /** Why a claim cannot be met: its user is somebody else's. Should two ever hold one user, the earlier keeps it. */
  async conflictOf({ owner, user }: Claim): Promise<string | undefined> {
    await this.load({ user: [user] });
    const [first] = (this.#tokens.user.get(user) ?? []).toSorted(
      (a, b) => a.issuedAt - b.issuedAt || compareText(a.name, b.name),
    );
    return first && first.owner !== owner ? `user ${user} belongs to ${first.owner}` : undefined;
  }

  /**
   * Takes over the tokens that a Python charm issued for this claim, so that they are rotated and revoked like any
   * other. It only adds labels and annotations, which that charm ignores. Python hands a user's token to whoever names
   * the user, so one that a departed unit first asked for goes to the claimant too.
   */
  async adopt(claim: Claim, hasLeft: (unit: string) => Promise<boolean>): Promise<void> {
    await this.load({ user: [claim.user] });
    for (const token of this.#tokens.user.get(claim.user) ?? []) {
      if (token.purpose) continue;
      if (token.owner !== claim.owner && !(isUnit(token.owner) && (await hasLeft(token.owner)))) continue;
      const secret = toSecret({ ...claim, groups: token.groups }, 0, token.value, this.context.host.clock.now());
      const { labels, annotations } = secret.metadata ?? {};
      await this.api.patch(`${SECRETS}/${token.name}`, {
        metadata: { labels, annotations: { ...annotations, [UNCLAIMED]: null } },
        data: { uid: secret.data?.uid },
      });
      this.#reindex(token, (tokens) => tokens.filter((other) => other !== token));
      this.#add({ ...secret, metadata: { ...secret.metadata, name: token.name, uid: token.secretUid } });
    }
  }

  /** The newest token for the claim, minted if there is none or if the claim has changed. Check `conflictOf` first. */
  async ensure(claim: Claim): Promise<Token> {
    await this.load({ owner: [claim.owner] });
    const newest = this.newest(claim);
    const fits = newest?.user === claim.user && isDeepStrictEqual(newest.groups, claim.groups);
    return fits ? newest : this.replace(claim);
  }

  /** Load the owner first. */
  newest({ owner, purpose, user }: Claim): Token | undefined {
    const line = this.ownedBy(owner).filter((token) =>
      token.purpose ? token.purpose === purpose : token.user === user,
    );
    return line.toSorted((a, b) => b.generation - a.generation || compareText(a.name, b.name))[0];
  }

  /** Mints the next generation. The one before works until it is revoked. */
  async replace(claim: Claim): Promise<Token> {
    const { host, log } = this.context;
    await this.load({ owner: [claim.owner] });
    const generation = (this.newest(claim)?.generation ?? 0) + 1;
    const value = `${claim.owner}::${randomText(host, 32, ALPHANUMERIC)}`;
    const secret = toSecret(claim, generation, value, host.clock.now());
    const token = this.#add(await this.#secrets.create(secret));
    // Whoever took the name first must have minted the same thing, or this would hand out somebody else's token.
    if (token?.owner !== claim.owner || token.user !== claim.user) {
      throw blocked(`Secret kube-system/${secret.metadata?.name} is not the token that it should be: delete it`);
    }
    log.info(`Issued a token for ${claim.user} to ${claim.owner}`);
    return token;
  }

  async revoke(token: Token, reason: string): Promise<void> {
    await this.api.delete(`${SECRETS}/${token.name}`, { uid: token.secretUid });
    this.#reindex(token, (tokens) => tokens.filter((other) => other !== token));
    this.context.log.info(`Revoked a token of ${token.owner} for ${token.user}: ${reason}`);
  }

  /** Starts the token's grace period or, given undefined, calls it off. It is kept on the Secret to outlast leaders. */
  async markUnclaimed(token: Token, since: Date | undefined): Promise<void> {
    await this.api.patch(`${SECRETS}/${token.name}`, {
      metadata: { annotations: { [UNCLAIMED]: since?.toISOString() ?? null } },
    });
  }

  async #fetch(labelSelector: string): Promise<void> {
    const damaged: V1ObjectMeta[] = [];
    for await (const page of this.#secrets.list(labelSelector)) {
      for (const secret of page) {
        if (isDamaged(secret)) damaged.push(secret.metadata ?? {});
        else this.#add(secret);
      }
    }
    // Left alone, one would hold its name or its user against the rightful owner for ever.
    for (const { name, resourceVersion } of damaged) {
      await this.api.delete(`${SECRETS}/${name}`, { resourceVersion });
      this.context.log.warn(`Deleted Secret kube-system/${name}, which is no longer the token that was issued`);
    }
  }

  #add(secret: V1Secret): Token | undefined {
    const token = fromSecret(secret);
    if (!token) return undefined;
    const known = this.ownedBy(token.owner).find(({ name }) => name === token.name);
    if (known) return known;
    this.context.model.conceal(token.value);
    this.#ownerByValue.set(token.value, token.owner);
    this.#reindex(token, (tokens) => [...tokens, token]);
    return token;
  }

  #reindex(token: Token, change: (tokens: Token[]) => Token[]): void {
    for (const index of ["owner", "user"] as const) {
      this.#tokens[index].set(token[index], change(this.#tokens[index].get(token[index]) ?? []));
    }
  }
}
