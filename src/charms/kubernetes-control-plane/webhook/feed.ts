import type { IncomingMessage } from "node:http";
import { Agent, get } from "node:https";
import { json } from "node:stream/consumers";
import type { V1Secret, V1SecretList } from "@kubernetes/client-node";
import { SECRET_TYPE, SECRETS } from "../../../kubernetes/tokens/token.ts";
import type { WebhookSettings } from "./settings.ts";

export interface SecretEvent {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  readonly object: V1Secret;
}

type Query = Readonly<Record<string, string>>;

const LIST_TIMEOUT_MS = 8000;
const WATCH_SECONDS = 300;

/** The token Secrets, as this unit's API server lists and streams them. */
export class SecretFeed {
  readonly #agent: Agent;

  constructor(private readonly settings: Pick<WebhookSettings, "apiUrl" | "ca" | "bootstrap">) {
    this.#agent = new Agent({ keepAlive: true, ca: settings.ca });
  }

  async list(query: Query): Promise<V1SecretList> {
    return (await json(await this.#open(query, LIST_TIMEOUT_MS))) as V1SecretList;
  }

  async *watch(resourceVersion: string): AsyncGenerator<SecretEvent> {
    const query = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: `${WATCH_SECONDS}`, resourceVersion };
    const response = await this.#open(query, (WATCH_SECONDS + 10) * 1000);
    let rest = "";
    for await (const chunk of response.setEncoding("utf8")) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  #open(query: Query, timeoutMs: number): Promise<IncomingMessage> {
    const { apiUrl, bootstrap } = this.settings;
    const url = `${apiUrl}${SECRETS}?${new URLSearchParams({ fieldSelector: `type=${SECRET_TYPE}`, ...query })}`;
    const headers = { authorization: `Bearer ${bootstrap.token}`, accept: "application/json" };
    return new Promise((resolve, reject) => {
      get(url, { agent: this.#agent, headers, signal: AbortSignal.timeout(timeoutMs) }, (response) => {
        if (response.statusCode === 200) return resolve(response);
        response.resume();
        reject(new Error(`the API server answered ${response.statusCode}`));
      }).on("error", reject);
    });
  }
}
