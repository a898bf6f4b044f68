import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { setTimeout } from "node:timers/promises";
import type { Logger } from "pino";
import { Backend, type Health, TIMEOUT_MS } from "./backend.ts";
import type { FailoverSettings } from "./settings.ts";

const PREFERENCE: readonly Health[] = ["ready", "unready", "dead"];

/**
 * Forwards TCP from loopback to an API server that is up, until the server that it resolves to is closed.
 * A kubeconfig can name only one server, and this is what lets a node outlive it with no hook running.
 */
export async function startProxy(settings: FailoverSettings, log: Logger, checkEveryMs = 2000): Promise<Server> {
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
