import { DIGEST_LABEL, digestOf } from "../../../kubernetes/tokens/token.ts";
import type { SecretFeed } from "./feed.ts";
import type { Replica } from "./replica.ts";
import type { WebhookSettings } from "./settings.ts";
import { readEntry, type User } from "./token-index.ts";

/** The API server caches a refusal but not an error, so a token is refused only when it is certain not to exist. */
export type Verdict = User | "refused" | "undecided";

const LOOKUPS_PER_SECOND = 10;
const LOOKUP_BURST = 30;

export class Authenticator {
  readonly #bootstrap: { digest: string; user: User };
  #allowance = LOOKUP_BURST;
  #refilledAt: number;

  constructor(
    { token, user }: WebhookSettings["bootstrap"],
    private readonly replica: Replica,
    private readonly feed: SecretFeed,
    private readonly now = () => performance.now(),
  ) {
    this.#bootstrap = { digest: digestOf(token), user: { username: user, uid: user, groups: ["system:masters"] } };
    this.#refilledAt = now();
  }

  async authenticate(token: string): Promise<Verdict> {
    const digest = digestOf(token);
    if (digest === this.#bootstrap.digest) return this.#bootstrap.user;
    if (!this.replica.isLoaded) return "undecided";
    return this.replica.find(digest) ?? (this.#mayLookUp() ? this.#lookUp(digest) : "undecided");
  }

  /** A token can reach the API server before its Secret reaches the watch. Secrets made by others have no label. */
  async #lookUp(digest: string): Promise<Verdict> {
    try {
      for (const labelSelector of [`${DIGEST_LABEL}=${digest}`, `!${DIGEST_LABEL}`]) {
        const { items } = await this.feed.list({ labelSelector });
        const found = items.map(readEntry).find((entry) => entry?.digest === digest);
        if (found) return found.user;
      }
      return "refused";
    } catch {
      return "undecided";
    }
  }

  /** Anyone who can reach the API server can send it wrong tokens, and each look-up costs the server work. */
  #mayLookUp(): boolean {
    const now = this.now();
    this.#allowance = Math.min(LOOKUP_BURST, this.#allowance + ((now - this.#refilledAt) / 1000) * LOOKUPS_PER_SECOND);
    this.#refilledAt = now;
    if (this.#allowance < 1) return false;
    this.#allowance -= 1;
    return true;
  }
}
