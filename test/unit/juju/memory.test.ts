import { describe, expect, test } from "vitest";
import { endpoint, option, waiting } from "../../../src/juju/index.ts";
import { TestModel } from "../../../src/testing/index.ts";
import { callsOf, charmWith } from "./probe.ts";

const CHARM_DIR = "/var/lib/juju/agents/unit-app-0/charm";
const CACHE = `${CHARM_DIR}/.memory/cache`;

const greeter = charmWith({
  name: "far",
  options: { word: option.string({ description: "A word", default: "hello" }) },
  provides: { talk: endpoint({ interface: "talk" }) },
  steps: [
    async ({ options, relations }) => {
      for (const { ownUnit } of await relations.talk.relations()) ownUnit.update({ word: options.word });
    },
  ],
});

/** `app` has one step, which is given the words that two units of `far` say. */
async function listening(step = (_context, _words) => {}) {
  const heard = { words: [] };
  const listen = async (context) => {
    const [relation] = await context.relations.talk.relations();
    heard.words = ((await relation?.units()) ?? []).map(({ data }) => data.word);
    await step(context, heard.words);
  };
  const model = new TestModel();
  model.deploy(charmWith({ requires: { talk: endpoint({ interface: "talk" }) }, steps: [listen] }));
  model.deploy(greeter, { units: 2 });
  model.integrate("app", "far");
  await model.settle();
  const fire = async (hook = "config-changed") => {
    model.fire("app/0", hook);
    return (await model.settle())[0];
  };
  return { model, heard, fire, disk: model.host("app/0").disk };
}

describe("the cache", () => {
  test("is private, and spares every read that no event has called for", async () => {
    const { model, heard, fire, disk } = await listening();
    expect(callsOf(await fire(), /./)).toEqual(["state-get"]);
    expect([heard.words, disk.stat(CACHE).mode]).toEqual([["hello", "hello"], 0o600]);

    model.configure("far", { word: "bye" });
    await model.step("far/1");
    expect(callsOf(await model.step("app/0"), /^relation/)).toEqual(["relation-get"]);
    expect(heard.words).toEqual(["hello", "bye"]);
  });

  test.each([
    ["deleted", (disk) => disk.remove(CACHE)],
    ["truncated", (disk) => disk.write(CACHE, disk.read(CACHE).slice(0, -9), 0o600)],
    ["edited", (disk) => disk.write(CACHE, disk.read(CACHE).replace("bye", "boo"), 0o600)],
    ["outdated", (disk, earlier) => disk.write(CACHE, earlier, 0o600)],
  ])("is rebuilt if it is %s", async (_, damage) => {
    const { model, heard, fire, disk } = await listening();
    const earlier = disk.read(CACHE);
    model.configure("far", { word: "bye" });
    await model.settle();
    damage(disk, earlier);
    expect(callsOf(await fire(), /relation-get/)).toHaveLength(2);
    expect(heard.words).toEqual(["bye", "bye"]);
    expect(callsOf(await fire(), /relation-get/)).toEqual([]);
  });

  test("does not outlive a failed hook, whose retry may be skipped", async () => {
    let isBroken = false;
    const { model, heard, fire } = await listening(() => {
      if (isBroken) throw new Error("broken");
    });
    isBroken = true;
    model.configure("far", { word: "bye" });
    await model.step("far/0");
    await model.step("app/0");
    isBroken = false;
    model.resolved("app/0", { retry: false });
    model.fire("app/0", "config-changed");
    await model.step("app/0");
    expect(heard.words[0]).toBe("bye");
    expect((await fire()).exit).toBe(0);
  });

  test("does not hide a write that Juju failed to commit", async () => {
    const echo = async ({ relations }, [word]) => {
      for (const { ownUnit } of await relations.talk.relations()) ownUnit.update({ echo: word });
    };
    const { model } = await listening(echo);
    model.failNextCommit("app/0");
    model.configure("far", { word: "bye" });
    await model.step("far/0");
    await model.settle({ retries: 1 });
    const { unitData } = model.view.relations("app")[0].ends.find(({ application }) => application === "app");
    expect(unitData["app/0"].echo).toBe("bye");
  });

  test("is not read by another build of the charm", async () => {
    const { model, fire, disk } = await listening();
    disk.write(`${CHARM_DIR}/lib/charm.cjs`, "new", 0o644);
    expect(callsOf(await fire(), /relation-get/)).toHaveLength(2);
    expect(model.view.unit("app/0").status.status).toBe("active");
  });
});

describe("recall", () => {
  test("asks again for new inputs, in update-status, and while the unit is not active", async () => {
    const probe = { input: "a", asked: 0, isWaiting: false };
    const { fire } = await listening(async ({ model }) => {
      expect(await model.recall([probe.input], async () => ++probe.asked && { of: probe.input })).toEqual({
        of: probe.input,
      });
      if (probe.isWaiting) throw waiting("Waiting");
    });
    const asksIn = async (hook, changes = {}) => {
      Object.assign(probe, changes, { asked: 0 });
      await fire(hook);
      return probe.asked;
    };
    expect(await asksIn("config-changed")).toBe(0);
    expect(await asksIn("update-status")).toBe(1);
    expect(await asksIn("config-changed", { input: "b" })).toBe(1);
    expect(await asksIn("config-changed", { input: "a" })).toBe(1);
    expect(await asksIn("config-changed", { isWaiting: true })).toBe(0);
    expect(await asksIn("config-changed")).toBe(1);
  });
});
