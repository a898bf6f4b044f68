import { setTimeout } from "node:timers/promises";
import type { V1Secret } from "@kubernetes/client-node";
import type { Logger } from "pino";
import { digestOf, fromSecret } from "../../../kubernetes/tokens/token.ts";
import type { SecretFeed } from "./feed.ts";

/** As the API server wants it in a TokenReview. */
export interface User {
  readonly username: string;
  readonly uid: string;
  readonly groups: readonly string[];
}

const RETRY_MS = 250;
const PAGE_SIZE = "500";

/** Holds digests, not tokens, so the time that a look-up takes says nothing about any token. */
class Index {
  readonly users = new Map<string, User>();
  readonly #digestBySecret = new Map<string, string>();

  put(secret: V1Secret): void {
    this.delete(secret);
    const entry = readEntry(secret);
    if (!entry) return;
    this.users.set(entry.digest, entry.user);
    this.#digestBySecret.set(secret.metadata?.name ?? "", entry.digest);
  }

  delete({ metadata }: V1Secret): void {
    const name = metadata?.name ?? "";
    this.users.delete(this.#digestBySecret.get(name) ?? "");
    this.#digestBySecret.delete(name);
  }
}

export function readEntry(secret: V1Secret): { digest: string; user: User } | undefined {
  const token = fromSecret(secret);
  return (
    token && { digest: digestOf(token.value), user: { username: token.user, uid: token.owner, groups: token.groups } }
  );
}

/** A copy of the token store that follows it by a watch, and stays as it was while the API server is away. */
export class Replica {
  #index: Index | undefined;

  constructor(
    private readonly feed: SecretFeed,
    private readonly log: Logger,
  ) {}

  /** Whether the first list has completed. */
  get isLoaded(): boolean {
    return this.#index !== undefined;
  }

  find(digest: string): User | undefined {
    return this.#index?.users.get(digest);
  }

  async follow(signal: AbortSignal): Promise<void> {
    let lastProblem: string | undefined;
    while (!signal.aborted) {
      try {
        let { index, version } = await this.#load();
        this.#index = index;
        this.log.info({ count: index.users.size }, "Loaded the token store");
        lastProblem = undefined;
        while (!signal.aborted) version = await this.#watch(index, version);
      } catch (error) {
        // A parser's message quotes its input, which here is Secrets.
        const problem =
          error instanceof Error && !(error instanceof SyntaxError) ? error.message : "a malformed answer";
        if (problem !== lastProblem) this.log.warn(`Cannot follow the token store: ${problem}`);
        lastProblem = problem;
        await setTimeout(RETRY_MS);
      }
    }
  }

  async #load(): Promise<{ index: Index; version: string }> {
    const index = new Index();
    for (let next = ""; ; ) {
      const { items, metadata } = await this.feed.list({ limit: PAGE_SIZE, continue: next });
      for (const secret of items) index.put(secret);
      // The client library's types rename this field.
      next = (metadata as { continue?: string } | undefined)?.continue ?? "";
      if (!next) return { index, version: metadata?.resourceVersion ?? "" };
    }
  }

  /** Resolves, when the server ends the watch, to the version to go on from. */
  async #watch(index: Index, from: string): Promise<string> {
    let version = from;
    for await (const { type, object } of this.feed.watch(from)) {
      if (type === "ERROR") throw new Error("the watch has expired");
      if (type === "DELETED") index.delete(object);
      else if (type !== "BOOKMARK") index.put(object);
      version = object.metadata?.resourceVersion ?? version;
    }
    // A server that is shutting down ends each watch at once.
    await setTimeout(RETRY_MS);
    return version;
  }
}
