import { FakeHost, Harness, on } from "charmed-kubernetes-ts/testing";
import { expect, test } from "vitest";
import { helloWeb } from "./charm.ts";
import type { Settings } from "./programs/hello-web.ts";

const SETTINGS = "/opt/charm-programs/hello-web/settings.json";

/** A unit whose server, like the real one, reads its settings as it starts. */
function newUnit(): Harness {
  const host = new FakeHost();
  let running: Settings | undefined;
  host.systemd.attach("hello-web", {
    start() {
      const settings = JSON.parse(host.disk.read(SETTINGS) ?? "");
      if (settings.port === 22) throw new Error("listen EADDRINUSE");
      running = settings;
    },
    stop() {
      running = undefined;
    },
  });
  host.onRequest(({ url }) =>
    running && url === `http://127.0.0.1:${running.port}` ? { status: 200, body: `${running.message}\n` } : undefined,
  );
  return new Harness(helloWeb, { host });
}

test("starts the server, and opens its port", async () => {
  const { state, restarts } = await newUnit().run(on.install());
  expect(state.status).toEqual({ name: "active", message: "Serving http://10.0.0.10:8080" });
  expect(state.ports).toEqual(["8080/tcp"]);
  expect(restarts).toEqual(["hello-web.service"]);
});

test("restarts for a new message, and for nothing else", async () => {
  const unit = newUnit();
  const { state } = await unit.run(on.install());
  expect(await unit.run(on.updateStatus(), state)).toMatchObject({ writes: [], restarts: [] });

  const changed = await unit.run(on.configChanged(), { ...state, config: { message: "Ahoy" } });
  expect(changed).toMatchObject({ restarts: ["hello-web.service"], state: { status: { name: "active" } } });
});

test("blocks on a bad port, and goes on serving on the last good one", async () => {
  const unit = newUnit();
  const { state } = await unit.run(on.install());
  expect(await unit.run(on.configChanged(), { ...state, config: { port: 0 } })).toMatchObject({
    restarts: [],
    state: {
      status: { name: "blocked", message: "Invalid option port: 0 is not from 1 to 65535 (try 8080)" },
      ports: ["8080/tcp"],
    },
  });
});

test("waits for a server that does not answer", async () => {
  const { state } = await new Harness(helloWeb).run(on.install());
  expect(state.status.message).toBe("Waiting for hello-web to be ready: see journalctl -u hello-web.service");
});

test("goes back to the old port if the new one is taken, and doctor says how to call the change off", async () => {
  const unit = newUnit();
  const installed = await unit.run(on.install());
  const { state } = await unit.run(on.configChanged(), { ...installed.state, config: { port: 22 } });
  expect(state).toMatchObject({ status: { name: "blocked" }, ports: ["8080/tcp"] });
  const { results } = await unit.run(on.action("doctor"), state);
  expect(results.report).toMatch(/EADDRINUSE. Mend: juju config hello-web --reset port$/);
});

test("tells a proxy where it is", async () => {
  const proxy = { endpoint: "website", remoteUnits: { "haproxy/0": {} } };
  const { state } = await newUnit().run(on.relationJoined(proxy), { relations: [proxy] });
  expect(state.relations[0].localUnitData).toMatchObject({ hostname: "10.0.0.10", port: "8080" });
});

test("get-url puts an IPv6 address in brackets", async () => {
  const { results } = await newUnit().run(on.action("get-url"), { addresses: ["fd00::10/64"] });
  expect(results).toEqual({ url: "http://[fd00::10]:8080" });
});
