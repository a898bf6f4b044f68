import { describe, expect, test } from "vitest";
import { blocked, converge, doctorActionsOf, endpoint, observe, option, waiting } from "../../../src/index.ts";
import { FakeHost, Harness, on, TestModel } from "../../../src/testing/index.ts";
import { callsOf, charmWith } from "./probe.ts";

const options = { size: option.int({ description: "A size.", default: 1 }) };

describe.each([observe, converge].map((call) => [call.name, call]))("%s", (_, call) => {
  /** `next` runs a hook, and resolves to whether the work was done in it. */
  async function setUp(dependencies = {}) {
    const unit = { answer: "yes", isDone: false, model: new TestModel() };
    async function work() {
      unit.isDone = true;
      return unit.answer;
    }
    async function step(context) {
      await call(context, { on: ["work", context.options.size], ...dependencies }, work);
      if (unit.trouble) throw unit.trouble;
    }
    unit.model.deploy(charmWith({ options, steps: [step] }));
    unit.host = unit.model.host("app/0");
    unit.host.systemd.install("shop", "/etc/systemd/system/shop.service");
    await unit.model.settle();
    unit.next = async (hook = "config-changed") => {
      unit.isDone = false;
      unit.model.fire("app/0", hook);
      await unit.model.settle();
      return unit.isDone;
    };
    return unit;
  }

  test("is spared until an input changes or update-status comes", async () => {
    const { next, model } = await setUp();
    expect([await next(), await next("update-status"), await next()]).toEqual([false, true, false]);
    model.configure("app", { size: 2 });
    expect([await next(), await next()]).toEqual([true, false]);
  });

  test("is done again once its daemon has restarted, and for as long as that is stopped", async () => {
    const { next, host } = await setUp({ daemon: "shop.service" });
    host.systemd.restart("shop");
    expect([await next(), await next()]).toEqual([true, false]);
    host.systemd.stop("shop");
    expect([await next(), await next()]).toEqual([true, true]);
  });

  test("that is vital lasts ten seconds", async () => {
    const { next, model } = await setUp({ isVital: true });
    expect(await next()).toBe(false);
    model.clock.advance(10_000);
    expect([await next(), await next()]).toEqual([true, false]);
  });

  test.each([
    ["it gives false", { answer: false }],
    ["the unit is not active", { trouble: waiting("Not yet") }],
  ])("is done in every hook while %s", async (_, change) => {
    const { next } = Object.assign(await setUp(), change);
    expect([await next("update-status"), await next(), await next()]).toEqual([true, true, true]);
  });
});

describe("a harness", () => {
  const requires = { db: endpoint({ interface: "db" }) };
  const relations = (url) => [{ endpoint: "db", remoteUnits: { "db/0": { url }, "db/1": { url: "other" } } }];

  async function setUp({ tellsOfDaemons = true } = {}) {
    const [host, daemons, seen] = [new FakeHost(), { page: "one" }, {}];
    host.onRequest(() => ({ status: 200, body: `${daemons.page}${host.disk.read("/more") ?? ""}` }));
    async function look(context) {
      const [first] = (await (await context.model.relations("db"))[0]?.units()) ?? [];
      const ask = async () => (await context.host.request({ method: "GET", url: "http://127.0.0.1/" })).body;
      Object.assign(seen, { url: first?.data.url, size: context.options.size });
      seen.page = await observe(context, { on: ["page"] }, ask);
    }
    const charm = charmWith({ options, requires, steps: [look] });
    const harness = new Harness(charm, { host, daemons: tellsOfDaemons ? daemons : undefined });
    const { state } = await harness.run(on.install(), { relations: relations("a") });
    return { host, daemons, seen, harness, state: (await harness.run(on.configChanged(), state)).state };
  }

  test("keeps the cache, so that a hook reads only what its event names", async () => {
    const { harness, state, seen } = await setUp();
    state.relations[0].remoteUnits = relations("b")[0].remoteUnits;
    const run = await harness.run(on.relationChanged("db"), state);
    expect([seen.url, callsOf(run, /^(relation|config)-/), run.requests]).toEqual(["b", ["relation-get"], []]);
  });

  test("shows a hook what a test has changed in the state with no event", async () => {
    const { harness, state, seen } = await setUp();
    expect(seen.url).toBe("a");
    state.relations[0].remoteUnits = relations("b")[0].remoteUnits;
    const next = await harness.run(on.configChanged(), state);
    await harness.run(on.relationChanged("db", "db/1"), { ...next.state, config: { size: 2 } });
    expect(seen).toMatchObject({ url: "b", size: 2 });
  });

  test.each([true, false])("shows it what has changed on the machine or in a daemon (told: %s)", async (isTold) => {
    const { harness, state, seen, host, daemons } = await setUp({ tellsOfDaemons: isTold });
    daemons.page = "two";
    const next = await harness.run(on.configChanged(), state);
    expect(seen.page).toBe("two");
    host.disk.write("/more", "!");
    await harness.run(on.configChanged(), next.state);
    expect(seen.page).toBe("two!");
  });
});

describe("the faults of a hook", () => {
  async function doctorAfter(faults, checks = {}) {
    const steps = faults.map((fault) => () => Promise.reject(fault));
    const harness = new Harness(charmWith({ steps, actions: doctorActionsOf(async () => ({ checks })) }));
    const { state } = await harness.run(on.start());
    return Object.values((await harness.run(on.action("doctor"), state)).results.faults ?? {});
  }
  const full = blocked("The disk is full", { code: "disk-full", subject: "disk", mend: "juju run app/0 prune" });

  test("all reach doctor with their fields, though the status shows one", async () => {
    expect(await doctorAfter([full, blocked("No database", { look: "juju status db" })])).toMatchObject([
      { code: "disk-full", subject: "disk", cause: "app/0 is blocked: The disk is full", mend: "juju run app/0 prune" },
      { cause: "app/0 is blocked: No database", look: "juju status db" },
    ]);
  });

  test("give way to the check that their subject names", async () => {
    const disk = ({ found }) => found({ cause: "Logs fill the disk", mend: "juju run app/0 rotate" });
    expect(await doctorAfter([full], { disk })).toMatchObject([{ check: "disk", cause: "Logs fill the disk" }]);
  });

  test("are out of date if that check passes", async () => {
    const faults = await doctorAfter([full], { disk() {} });
    expect(faults).toMatchObject([{ code: "stale-status", mend: "juju run app/0 reconcile" }]);
  });
});
