import { X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { checkServerIdentity, rootCertificates } from "node:tls";
import type { Logger } from "pino";
import * as v from "valibot";
import { readJson } from "../../../machine/json.ts";
import { SYSTEM_ROOTS } from "../../../machine/paths.ts";
import type { WebhookSettings } from "./access.ts";
import type { Verdict } from "./authenticator.ts";
import { readBody } from "./request.ts";

const TIMEOUT_MS = 10_000;

const answer = v.object({ status: v.looseObject({ authenticated: v.optional(v.boolean()) }) });

/** The operator's own authentication service. A token never goes to one whose certificate does not verify. */
export class Upstream {
  readonly #agent: http.Agent;
  readonly #url: string;
  #lastProblem: string | undefined;

  constructor(
    { url, trusted }: NonNullable<WebhookSettings["upstream"]>,
    clusterCa: string,
    private readonly log: Logger,
  ) {
    const roots = existsSync(SYSTEM_ROOTS) ? [readFileSync(SYSTEM_ROOTS, "utf8")] : rootCertificates;
    const pinned = trusted.map((pem) => new X509Certificate(pem).fingerprint256);
    const tls: https.AgentOptions = {
      ca: [...roots, clusterCa, ...trusted],
      allowPartialTrustChain: true,
      // A service inside the cluster is reached by an address that its certificate seldom names.
      checkServerIdentity: (name, peer) =>
        pinned.includes(peer.fingerprint256) ? undefined : checkServerIdentity(name, peer),
    };
    this.#url = url;
    this.#agent = url.startsWith("https:") ? new https.Agent(tls) : new http.Agent();
  }

  async review(body: string): Promise<Verdict> {
    try {
      const response = await this.#post(body);
      const status = readJson(answer, await readBody(response))?.status;
      response.destroy();
      // Some services refuse with an error's code, but none may accept with one.
      const code = response.statusCode ?? 0;
      if (code === 401 || code === 403) return "refused";
      if (!status || code >= 300) throw new Error(`it answered ${code} without a TokenReview`);
      this.#lastProblem = undefined;
      return status.authenticated ? { status } : "refused";
    } catch (error) {
      const problem = error instanceof Error ? error.message : "no answer";
      if (problem !== this.#lastProblem) this.log.warn(`Cannot ask authn-webhook-endpoint: ${problem}`);
      this.#lastProblem = problem;
      return "undecided";
    }
  }

  #post(body: string): Promise<http.IncomingMessage> {
    const { request } = this.#agent instanceof https.Agent ? https : http;
    const headers = { "content-type": "application/json" };
    const options = { method: "POST", agent: this.#agent, headers, signal: AbortSignal.timeout(TIMEOUT_MS) };
    return new Promise((resolve, reject) => request(this.#url, options, resolve).on("error", reject).end(body));
  }
}
