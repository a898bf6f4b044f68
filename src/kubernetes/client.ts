import * as v from "valibot";
import { blocked, readJson, waiting } from "../juju/index.ts";
import { oneLine } from "../machine/command.ts";
import { type Host, type HttpRequest, type HttpResponse, UnreachableError } from "../machine/host.ts";
import { poll } from "../machine/poll.ts";
import { httpsUrl, type Server } from "../net/url.ts";

export interface ApiAccess {
  readonly server: Server;
  readonly ca: string;
  readonly token: string;
}

/** Outlasts a restart of the API server. */
const PATIENCE_MS = 30_000;

const PAGE_SIZE = 200;

const failure = v.object({ message: v.string() });
const isPassing = ({ status }: HttpResponse) => status === 429 || status >= 500;

/** The few calls that charms make, over one kept-alive connection. An API server that is away stops the step. */
export class KubeClient {
  #patienceMs = PATIENCE_MS;

  constructor(
    private readonly host: Host,
    private readonly access: ApiAccess,
  ) {}

  /** Undefined if there is no such object. */
  get<T>(path: string): Promise<T | undefined> {
    return this.#call("GET", path, 404);
  }

  /** A list, in parts that are small enough to hold. */
  async *pages<T>(path: string, query: Readonly<Record<string, string>>): AsyncGenerator<T[]> {
    let next = "";
    do {
      const search = new URLSearchParams({ ...query, limit: `${PAGE_SIZE}`, ...(next && { continue: next }) });
      const page = await this.#call<{ items: T[]; metadata?: { continue?: string } }>("GET", `${path}?${search}`);
      yield page?.items ?? [];
      next = page?.metadata?.continue ?? "";
    } while (next);
  }

  /** A whole list, for one that is known to be short. */
  async list<T>(path: string, query: Readonly<Record<string, string>> = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(path, query)) items.push(...page);
    return items;
  }

  /**
   * A list from the API server's own cache, as of `resourceVersion` or later. One try, with no waiting: undefined if
   * that fails, as it does when etcd has been restored to before that version.
   */
  async listCached<T>(
    path: string,
    query: Readonly<Record<string, string>>,
    resourceVersion: string,
  ): Promise<T[] | undefined> {
    const search = new URLSearchParams({ ...query, resourceVersion, resourceVersionMatch: "NotOlderThan" });
    const { status, body } = await this.#send("GET", `${path}?${search}`);
    return status === 200 ? JSON.parse(body).items : undefined;
  }

  /** Undefined if the name is taken. */
  create<T>(collection: string, object: T): Promise<T | undefined> {
    return this.#call("POST", collection, 409, object);
  }

  /** A JSON merge patch, in which null deletes a key. */
  async patch(path: string, changes: object): Promise<void> {
    await this.#call("PATCH", path, 404, changes, "application/merge-patch+json");
  }

  /** Server-side apply: makes the object if need be, and takes its fields over from whoever had set them. */
  async apply(path: string, object: object, fieldManager: string): Promise<void> {
    const search = new URLSearchParams({ fieldManager, force: "true" });
    await this.#call("PATCH", `${path}?${search}`, undefined, object, "application/apply-patch+yaml");
  }

  /** Like `patch`, for a list that others change too. Resolves to false if the object is no longer at that version. */
  async patchVersion(
    path: string,
    resourceVersion: string | undefined,
    changes: { metadata?: object; spec?: object },
  ): Promise<boolean> {
    const body = { ...changes, metadata: { ...changes.metadata, resourceVersion } };
    return (await this.#call("PATCH", path, 409, body, "application/merge-patch+json")) !== undefined;
  }

  /** For what is not JSON. One try, with no waiting: undefined if that fails. */
  async text(path: string): Promise<string | undefined> {
    const { status, body } = await this.#send("GET", path);
    return status === 200 ? body : undefined;
  }

  async delete(path: string): Promise<void> {
    await this.#call("DELETE", path, 404);
  }

  /** One try, with no waiting. */
  async isReady(): Promise<boolean> {
    return (await this.#send("GET", "/readyz")).status === 200;
  }

  /** Whether the server is there and knows the token. One try, with no waiting. */
  async isAccepted(): Promise<boolean> {
    return (await this.#send("GET", "/api")).status === 200;
  }

  async #call<T>(
    method: HttpRequest["method"],
    path: string,
    expected?: number,
    body?: unknown,
    type?: string,
  ): Promise<T | undefined> {
    let reason = "";
    const response = await poll(this.host.clock, this.#patienceMs, async () => {
      const attempt = await this.#send(method, path, body, type);
      if (attempt.status >= 400) reason = oneLine(readJson(failure, attempt.body)?.message ?? attempt.body);
      return !isPassing(attempt) && attempt;
    });
    if (!response) {
      // One wait is enough for a hook.
      this.#patienceMs = 0;
      throw waiting(`Waiting for the API server: ${reason}`);
    }
    if (response.status === expected) return undefined;
    if (response.status === 401) throw waiting("Waiting for the API server to accept this unit's token");
    if (response.status >= 300) throw blocked(`The API server refused: ${reason}`);
    return JSON.parse(response.body);
  }

  async #send(
    method: HttpRequest["method"],
    path: string,
    body?: unknown,
    type = "application/json",
  ): Promise<HttpResponse> {
    const { server, ca, token } = this.access;
    try {
      return await this.host.request({
        method,
        url: httpsUrl(server) + path,
        headers: { authorization: `Bearer ${token}`, accept: "application/json", "content-type": type },
        body: JSON.stringify(body),
        tls: { ca },
      });
    } catch (error) {
      if (error instanceof UnreachableError) return { status: 503, body: error.message };
      throw error;
    }
  }
}
