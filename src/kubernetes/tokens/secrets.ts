import type { V1Secret } from "@kubernetes/client-node";
import type { Databag } from "../../juju/index.ts";
import type { KubeClient } from "../client.ts";
import { SECRET_TYPE, SECRETS } from "./token.ts";

const NEWEST_SEEN = "token-store.v1.newest-seen";

/**
 * Lists and creates token Secrets. To select a few, an etcd older than 3.4.31 has to read them all, while the API
 * server's cache answers at once but may lag. So the cache is asked for a view that has the newest token this unit has
 * seen: a unit may then be slow to learn of a token, but never goes back to one that it knows to be replaced.
 */
export class TokenSecrets {
  #newest: number | undefined;

  constructor(
    private readonly api: KubeClient,
    private readonly state: Databag,
  ) {}

  /** Without a selector, the list is whole and current. */
  async *list(labelSelector: string): AsyncGenerator<V1Secret[]> {
    const query = { fieldSelector: `type=${SECRET_TYPE}`, ...(labelSelector && { labelSelector }) };
    const since = labelSelector && (await this.#newestSeen());
    const cached = since ? await this.api.listCached<V1Secret>(SECRETS, query, `${since}`) : undefined;
    if (since && !cached) this.#newest = 0;
    for await (const page of cached ? [cached] : this.api.pages<V1Secret>(SECRETS, query)) {
      await this.#see(page);
      yield page;
    }
  }

  /** Resolves to the Secret that has this one's name, whoever made it. */
  async create(secret: V1Secret): Promise<V1Secret> {
    const path = `${SECRETS}/${secret.metadata?.name}`;
    const stored = (await this.api.create(SECRETS, secret)) ?? (await this.api.get<V1Secret>(path)) ?? {};
    await this.#see([stored]);
    return stored;
  }

  async #newestSeen(): Promise<number> {
    const stored = Number((await this.state.read())[NEWEST_SEEN]) || 0;
    this.#newest ??= stored;
    return this.#newest;
  }

  async #see(secrets: readonly V1Secret[]): Promise<void> {
    await this.#newestSeen();
    const versions = secrets.map(({ metadata }) => Number(metadata?.resourceVersion) || 0);
    this.#newest = versions.reduce((a, b) => Math.max(a, b), this.#newest ?? 0);
    this.state.update({ [NEWEST_SEEN]: `${this.#newest}` });
  }
}
