import { once } from "node:events";
import { createServer, get } from "node:https";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { serveHealth, startProxy } from "../../../src/charms/kubernetes-worker/failover/proxy.ts";
import { onLoopback } from "../../../src/net/url.ts";
import { newAuthority } from "../pki/support.ts";

const TOKEN = "w/0::secret";
const authority = await newAuthority();
const pair = await authority.server("127.0.0.1");

/** Answers with its name. A request for /watch stays open until the test ends it. */
async function apiServer(name, tls = pair) {
  const api = { readiness: 200, watches: [] };
  const server = createServer(tls, ({ url, headers }, response) => {
    if (url === "/watch") {
      api.watches.push(response);
      response.write(name);
    } else if (url !== "/readyz") response.end(name);
    else if (api.readiness === "silent") response.destroy();
    else response.writeHead(headers.authorization === `Bearer ${TOKEN}` ? api.readiness : 401).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  return Object.assign(api, { port: server.address().port, stop });
}

async function proxyFor(apis, checkEveryMs = 5) {
  const lines = [];
  const settings = {
    listen: onLoopback(0),
    servers: apis.map(({ port }) => onLoopback(port)),
    ca: authority.ca,
    token: TOKEN,
  };
  const listener = await startProxy(settings, pino({}, { write: (line) => lines.push(line) }), checkEveryMs);
  onTestFinished(() => void listener.close());

  const open = async (path) => {
    const request = get({ host: "127.0.0.1", port: listener.address().port, path, ca: authority.ca, agent: false });
    return (await once(request, "response"))[0];
  };
  const lastWordOn = ({ port }) => lines.findLast((line) => line.includes(`:${port} is `));
  return {
    lines,
    open,
    ask: async (times) => new Set(await Promise.all(Array.from({ length: times }, async () => text(await open("/"))))),
    finds: (api, health) =>
      vi.waitFor(() => expect(lastWordOn(api)).toContain(` is ${health}`), { timeout: 60_000, interval: 5 }),
  };
}

async function twoReady(checkEveryMs?) {
  const [a, b] = [await apiServer("a"), await apiServer("b")];
  const proxy = await proxyFor([a, b], checkEveryMs);
  for (const api of [a, b]) await proxy.finds(api, "ready");
  return { a, b, proxy };
}

test("TLS verifies through the proxy, connections are spread, and the token is not logged", async () => {
  const { a, b, proxy } = await twoReady();
  for (let n = 0; n < 4; n++) await proxy.open("/watch");
  expect([a.watches.length, b.watches.length]).toEqual([2, 2]);
  expect(proxy.lines.join()).not.toContain(TOKEN);
});

test("a server that refuses connections is skipped before any check has noticed", async () => {
  const { a, proxy } = await twoReady(60_000);
  await proxy.open("/watch");
  await proxy.open("/watch");
  // Losing its watch leaves it with the fewest connections, so it is the one tried first.
  a.stop();
  expect(await proxy.ask(4)).toEqual(new Set(["b"]));
});

test("an unready server gets no new connection, finishes those it has, and is used again once ready", async () => {
  const { a, b, proxy } = await twoReady();
  const watches = [await proxy.open("/watch"), await proxy.open("/watch")];
  a.readiness = 503;
  await proxy.finds(a, "unready");
  expect(await proxy.ask(4)).toEqual(new Set(["b"]));
  for (const api of [a, b]) api.watches[0].end(" ended");
  expect((await Promise.all(watches.map(text))).sort()).toEqual(["a ended", "b ended"]);

  [a.readiness, b.readiness] = [200, 503];
  await Promise.all([proxy.finds(a, "ready"), proxy.finds(b, "unready")]);
  expect(await proxy.ask(4)).toEqual(new Set(["a"]));
});

test("the connections to a server that stops answering are cut, and no others", async () => {
  const { a, b, proxy } = await twoReady();
  const watches = Promise.allSettled([await proxy.open("/watch"), await proxy.open("/watch")].map(text));
  a.readiness = "silent";
  await proxy.finds(a, "dead");
  b.watches[0].end(" ended");
  expect((await watches).map(({ value = "cut" }) => value).sort()).toEqual(["b ended", "cut"]);
});

test("a server with another CA's certificate is not used", async () => {
  const [a, stranger] = [await apiServer("a"), await apiServer("b", await (await newAuthority()).server("127.0.0.1"))];
  const proxy = await proxyFor([stranger, a]);
  await Promise.all([proxy.finds(a, "ready"), proxy.finds(stranger, "dead")]);
  expect(await proxy.ask(4)).toEqual(new Set(["a"]));
});

test("an unready server is better than none, and with none the client is disconnected", async () => {
  const { a, b, proxy } = await twoReady();
  a.readiness = 401;
  b.stop();
  await Promise.all([proxy.finds(a, "unready"), proxy.finds(b, "dead")]);
  expect(await proxy.ask(2)).toEqual(new Set(["a"]));

  a.stop();
  await expect(proxy.open("/")).rejects.toMatchObject({ code: "ECONNRESET" });
});

test("the health check answers with no API server", async () => {
  const listener = await serveHealth({ address: "127.0.0.1", port: 0 });
  const { status } = await fetch(`http://127.0.0.1:${listener.address().port}/livez`, {
    headers: { connection: "close" },
  });
  listener.close();
  expect(status).toBe(200);
});
