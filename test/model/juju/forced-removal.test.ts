import { expect, test } from "vitest";
import { defineCharm } from "../../../src/juju/index.ts";
import { TestModel, VirtualClock } from "../../../src/testing/index.ts";
import { charm, related, Scripted, web } from "./support.ts";

const MINUTE = 60_000;

async function withClock() {
  const clock = new VirtualClock();
  const juju = await related({ now: () => clock.now() });
  const after = async (ms) => {
    clock.advance(ms);
    return (await juju.settle()).view.units().map(({ id }) => id);
  };
  return { juju, after };
}

test("a forced unit is dying first, and runs its teardown like any other", async () => {
  const { juju, after } = await withClock();
  juju.removeUnit("db/0", { force: true });
  expect(juju.view.unit("db/0")).toMatchObject({ dying: true, forced: true });
  expect(await after(0)).toEqual(["web/0"]);
  expect(juju.hooks("db/0")).toEqual(["db-relation-departed web/0", "db-relation-broken", "stop", "remove"]);
  expect(juju.isIdle()).toBe(true);
});

test("one whose hook fails lingers for a minute, departed and dying in the eyes of others", async () => {
  const { juju, after } = await withClock();
  juju.on("db", "db-relation-departed", () => 1);
  juju.removeUnit("db/0", { force: true });
  expect(await after(MINUTE - 1)).toEqual(["db/0", "web/0"]);
  expect(juju.hooks("web/0")).toEqual(["db-relation-departed db/0"]);
  expect((await juju.ask("web/0", ({ json }) => json("goal-state"))).relations.db["db/0"].status).toBe("dying");
  expect([juju.isIdle(), juju.msToForcedStep()]).toEqual([false, 1]);
  expect(await after(1)).toEqual(["web/0"]);
  expect(juju.hooks("db/0")).toEqual(["db-relation-departed web/0"]);
});

test("one whose machine is off leaves its relations after a minute, and goes after two", async () => {
  const { juju, after } = await withClock();
  juju.powerOff("0");
  juju.removeUnit("db/0", { force: true });
  juju.removeRelation("db", "web");
  await after(MINUTE - 1);
  expect(juju.view.relations()).toHaveLength(1);
  expect([await after(1), juju.view.relations()]).toEqual([["db/0", "web/0"], []]);
  expect(await after(MINUTE)).toEqual(["web/0"]);
});

test("a machine that comes back between the two runs no hook of its dead unit", async () => {
  const { juju, after } = await withClock();
  juju.powerOff("0");
  juju.removeUnit("db/0", { force: true });
  await after(MINUTE);
  juju.powerOn("0");
  expect([await after(0), juju.hooks("db/0")]).toEqual([["web/0"], []]);
});

test("forcing again does not put the deadline off, and no wait brings it forward", async () => {
  const { juju, after } = await withClock();
  juju.on("db", "stop", () => 1);
  juju.removeUnit("db/0", { force: true });
  await after(MINUTE / 2);
  juju.removeUnit("db/0", { force: true });
  expect(juju.msToForcedStep()).toBe(MINUTE / 2);
  juju.removeUnit("db/0", { force: true, noWait: true });
  expect([juju.view.hasUnit("db/0"), juju.msToForcedStep()]).toEqual([false, undefined]);
});

test.each([
  ["is stuck", (juju) => juju.on("agent", "stop", () => 1), [2, 2, 0, 0, 0]],
  ["is off", (juju) => juju.powerOff("0"), [2, 2, 2, 1, 0]],
])("a subordinate that %s is forced a minute later, and holds its principal", async (_, hold, unitsByMinute) => {
  const clock = new VirtualClock();
  const juju = new Scripted({ now: () => clock.now() });
  juju.deploy(web);
  juju.deploy(
    charm("agent", { subordinate: true, requires: { host: { interface: "juju-info", scope: "container" } } }),
  );
  juju.integrate("agent", "web");
  hold(await juju.settle());
  juju.removeUnit("web/0", { force: true });
  const left = [];
  for (let minutes = 0; minutes < 5; minutes++, clock.advance(MINUTE))
    left.push((await juju.settle()).view.units().length);
  expect(left).toEqual(unitsByMinute);
});

test("a forced relation, and a forced application, wait a minute for a unit that is stuck", async () => {
  const { juju, after } = await withClock();
  juju.on("web", "db-relation-broken", () => 1);
  juju.removeApplication("db", { force: true });
  await after(MINUTE - 1);
  expect([juju.view.relations().length, juju.view.application("db").dying]).toEqual([1, true]);
  await after(1);
  expect([juju.view.relations(), juju.view.applications().map(({ id }) => id)]).toEqual([[], ["web"]]);
});

test("in the model, a teardown that outlasts the minute is cut short, and settling waits for the force", async () => {
  const slow = defineCharm({
    name: "slow",
    summary: "Slow to stop",
    description: "Slow to stop",
    steps: [],
    on: {
      async stop({ host }) {
        await host.clock.sleep(2 * MINUTE);
        host.files.write("/late", "", 0o644);
        host.files.write("/later", "", 0o644);
      },
    },
  });
  const model = new TestModel();
  model.deploy(slow, { units: 2 });
  await model.settle();
  model.removeUnit("slow/0", { force: true });
  expect(await model.settle()).toContainEqual(expect.objectContaining({ unit: "slow/0", hook: "stop", exit: 137 }));
  expect(model.host("slow/0").disk.stat("/later")).toBeUndefined();

  model.powerOff(model.view.unit("slow/1").machine);
  model.removeUnit("slow/1", { force: true });
  await model.settle();
  expect(model.view.units()).toEqual([]);
});
