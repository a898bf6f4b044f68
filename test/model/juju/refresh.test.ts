import { describe, expect, test } from "vitest";
import { alone, app, charm, db, options, related, ring, Scripted, stored, web } from "./support.ts";

describe("refresh", () => {
  test("runs upgrade-charm and config-changed, and only then enters a new peer relation", async () => {
    const juju = await alone(app);
    juju.configure("app", { port: 1, name: "kept" });
    await juju.quiet();
    const next = charm("app", { options: { ...options, port: { type: "string" } }, peers: ring.metadata.peers });
    juju.on("app", "upgrade-charm", (execution) => expect(execution.charm).toBe(next));
    juju.refresh("app", next);
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual(["upgrade-charm", "config-changed", "ring-relation-created"]);
    expect(juju.view.application("app").userConfig).toEqual({ name: "kept" });
    juju.refresh("app", next);
    juju.refresh("app", app);
    expect(juju.view.relations()).toEqual([]);
  });

  test.each([
    [charm("db"), 'would break relation "web:db db:db"'],
    [charm("db", { provides: { db: { interface: "other" } } }), "would break relation"],
    [charm("db", { provides: { db: { interface: "sql", scope: "container" } } }), "would break relation"],
    [charm("db", { subordinate: true, requires: { a: { interface: "a", scope: "container" } } }), "subordinacy"],
    [web, 'cannot refresh "db" to "web"'],
  ])("is refused (%#)", async (next, reason) => {
    const juju = await related();
    expect(() => juju.refresh("db", next)).toThrow(reason);
    expect(juju.view.application("db").charm).toBe(db);
  });

  test("keeps required storage", async () => {
    const juju = await alone(stored);
    expect(() => juju.refresh("app", app)).toThrow('required storage "data" removed');
  });

  test.each([
    [true, ["update-status"]],
    [false, ["update-status", "upgrade-charm", "config-changed"]],
  ])("of a unit in error, forced: %s", async (forceUnits, hooks) => {
    const juju = await alone(db);
    const ran = [];
    juju.on("db", "update-status", (execution) => (ran.push(execution.charm) === 1 ? 1 : 0));
    juju.updateStatus();
    await juju.quiet();
    const next = { ...db };
    juju.refresh("db", next, { forceUnits });
    juju.resolved("db/0");
    await juju.settle();
    expect(juju.hooks("db/0")).toEqual(hooks);
    expect(ran[1]).toBe(forceUnits ? next : db);
  });

  test("follows a new resource, which resource-get delivers", async () => {
    const delivered = [];
    const juju = new Scripted({}, { deliverResource: (...args) => delivered.push(args) });
    juju.deploy(charm("app", { resources: { bin: { type: "file", filename: "bin.tgz" } } }));
    await juju.quiet();
    expect(await juju.ask("app/0", ({ refusal }) => refusal("resource-get bin"))).toMatch(/^1 .*download.*not found$/);
    juju.attachResource("app", "bin", "source");
    await juju.settle();
    const path = "/var/lib/juju/agents/unit-app-0/resources/bin/bin.tgz";
    expect(await juju.ask("app/0", ({ ok }) => ok("resource-get bin"))).toBe(path);
    expect([juju.hooks("app/0"), delivered]).toEqual([["upgrade-charm", "config-changed"], [["0", "source", path]]]);
  });
});
