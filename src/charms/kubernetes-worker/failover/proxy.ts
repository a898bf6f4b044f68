import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { Agent, get } from "node:https";
import { connect, createServer, type Server as Listener, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { setTimeout } from "node:timers/promises";
import type { Logger } from "pino";
import { httpsUrl, type Server } from "../../../net/url.ts";

export interface Upstream {
  readonly servers: readonly Server[];
  /** For the health checks alone: the traffic itself passes through unread. */
  readonly ca: string;
  readonly token: string;
}

/** What the charm tells the proxy. The two are always of one release. */
export interface FailoverSettings extends Upstream {
  readonly listen: Server;
  readonly health: Server;
}

/** Answers for the proxy alone, so that it is never restarted for the sake of an API server. */
export async function serveHealth({ port, address }: Server): Promise<Listener> {
  const listener = createHttpServer((_, response) => response.end("ok"));
  await once(listener.listen(port, address), "listening");
  return listener;
}

const PREFERENCE: readonly Health[] = ["ready", "unready", "dead"];

/**
 * Forwards TCP from loopback to an API server that is up, until the server that it resolves to is closed.
 * A kubeconfig can name only one server, and this is what lets a node outlive it with no hook running.
 */
export async function startProxy(settings: FailoverSettings, log: Logger, checkEveryMs = 2000): Promise<Listener> {
  // Nodes start from different servers, since most hold just a few connections.
  const first = Math.floor(Math.random() * settings.servers.length);
  const servers = [...settings.servers.slice(first), ...settings.servers.slice(0, first)];
  const backends = servers.map((server) => new Backend(server, settings, log));

  const listener = createServer({ noDelay: true }, (client) => void forward(client, backends));
  await once(listener.listen(settings.listen.port, settings.listen.address), "listening");
  for (const backend of backends) {
    void (async () => {
      for (; listener.listening; await setTimeout(checkEveryMs)) await backend.check();
      backend.disconnect();
    })();
  }
  return listener;
}

async function forward(client: Socket, backends: readonly Backend[]): Promise<void> {
  client.on("error", () => client.destroy());
  const rank = ({ health }: Backend) => PREFERENCE.indexOf(health);
  for (const backend of backends.toSorted((a, b) => rank(a) - rank(b) || a.load - b.load)) {
    const upstream = connect({ host: backend.server.address, port: backend.server.port, noDelay: true });
    try {
      await once(upstream, "connect", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    } catch {
      upstream.destroy();
      continue;
    }
    backend.adopt(upstream);
    pipeline(client, upstream, client, () => {
      client.destroy();
      upstream.destroy();
    });
    return;
  }
  client.destroy();
}

/** `unready` answers, so its connections may finish. `dead` does not, so they never would. */
type Health = "ready" | "unready" | "dead";

const TIMEOUT_MS = 3000;
const MISSES_UNTIL_DEAD = 3;

/** One API server, with the connections that it has been given. */
class Backend {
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
