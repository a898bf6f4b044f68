import { Agent, get } from "node:https";
import type { Socket } from "node:net";
import type { Logger } from "pino";
import { httpsUrl, type Server } from "../../../net/url.ts";
import type { FailoverSettings } from "./settings.ts";

/** `unready` answers, so its connections may finish. `dead` does not, so they never would. */
export type Health = "ready" | "unready" | "dead";

export const TIMEOUT_MS = 3000;
const MISSES_UNTIL_DEAD = 3;

/** One API server, with the connections that it has been given. */
export class Backend {
  health: Health = "unready";
  readonly #sockets = new Set<Socket>();
  readonly #agent: Agent;
  #misses = 0;

  constructor(
    readonly server: Server,
    private readonly settings: FailoverSettings,
    private readonly log: Logger,
  ) {
    this.#agent = new Agent({ keepAlive: true, ca: settings.ca });
  }

  get load(): number {
    return this.#sockets.size;
  }

  adopt(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on("close", () => this.#sockets.delete(socket));
  }

  async check(): Promise<void> {
    const status = await this.#askReadiness();
    this.#misses = status === undefined ? this.#misses + 1 : 0;
    const health = status === 200 ? "ready" : this.#misses < MISSES_UNTIL_DEAD ? "unready" : "dead";
    if (health !== this.health) this.log.info(`${httpsUrl(this.server)} is ${health}`);
    this.health = health;
    // A machine that loses power sends no reset, and its clients would wait on it for minutes.
    if (health === "dead") this.disconnect();
  }

  disconnect(): void {
    this.#agent.destroy();
    for (const socket of this.#sockets) socket.destroy();
  }

  #askReadiness(): Promise<number | undefined> {
    const options = {
      agent: this.#agent,
      headers: { authorization: `Bearer ${this.settings.token}` },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    };
    return new Promise((resolve) => {
      const request = get(`${httpsUrl(this.server)}/readyz`, options, (response) =>
        resolve(response.resume().statusCode),
      );
      request.on("error", () => resolve(undefined));
    });
  }
}
