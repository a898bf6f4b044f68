import { describe, expect, test } from "vitest";
import { active, blocked, defineAction, endpoint, option, turns, unitFile, waiting } from "../../../src/index.ts";
import { Harness, on, TestModel } from "../../../src/testing/index.ts";
import { charmWith, probe } from "./probe.ts";

const declarations = {
  options: { port: option.int({ description: "A port.", default: 80 }) },
  requires: { db: endpoint({ interface: "db" }) },
};
const run = (definition, event = on.updateStatus(), state = {}) =>
  new Harness(charmWith({ ...declarations, ...definition })).run(event, state);

describe("steps that need each other", () => {
  test.each([
    ["at once", () => undefined],
    ["after waiting for something else", ({ model }) => model.unit.isLeader()],
  ])("%s fail the hook, which names the circle", async (_, pause) => {
    const after = (context, next) => pause(context)?.then(next) ?? next();
    const first = (context) => after(context, () => context.need(hen));
    const hen = (context) => after(context, () => context.want(egg));
    const egg = (context) => after(context, () => context.need(hen));
    await expect(run({ steps: [first] })).rejects.toThrow("in a circle: hen needs egg needs hen");
  });

  test("are found when both begin side by side", async () => {
    const hen = ({ model, need }) => model.unit.isLeader().then(() => need(egg));
    const egg = ({ model, need }) => model.unit.isLeader().then(() => need(hen));
    await expect(run({ steps: [({ need }) => Promise.all([need(hen), need(egg)])] })).rejects.toThrow("in a circle");
  });

  test("are not those that need a third side by side", async () => {
    const third = ({ model }) => model.unit.isLeader();
    const both = [({ need }) => need(third), ({ need }) => need(third)];
    expect((await probe({}, ({ need }) => Promise.all(both.map(need)))).value).toEqual([false, false]);
  });
});

describe("a status that is returned", () => {
  const forgetful = async () => blocked("No database");

  test.each([
    ["a step", { steps: [forgetful] }],
    ["a step that is needed", { steps: [({ need }) => need(forgetful)] }],
    ["a guard", { guards: [forgetful] }],
    ["a handler", { on: { "update-status": forgetful } }],
  ])("by %s fails the hook", (_, definition) =>
    expect(run(definition)).rejects.toThrow("forgetful returned blocked(…), which has to be thrown"),
  );

  test("by an action fails it", async () => {
    const actions = { go: defineAction({ description: "Goes.", run: async () => waiting("Not yet") }) };
    await expect(run({ actions }, on.action("go"))).rejects.toThrow("go returned waiting(…)");
  });

  test("in place of being reported fails the hook", () =>
    expect(run({ steps: [() => active("Serving")] })).rejects.toThrow("returned active(…), which has to be reported"));
});

describe("a misspelt name is refused", () => {
  test.each([
    ['hook named "config_changed"', { on: { config_changed() {} } }],
    ['hook named "bd-relation-joined"', { on: { "bd-relation-joined"() {} } }],
    ['field of a charm named "tearDown"', { tearDown: [] }],
  ])("as the charm is defined: %s", (message, definition) => {
    expect(() => charmWith({ ...declarations, ...definition })).toThrow(message);
  });

  test.each([
    ['option named "prot", only port', ({ options }) => options.prot],
    ['endpoint named "bd", only db', ({ relations }) => relations.bd],
    ['endpoint named "bd", only db, juju-info', ({ model }) => model.relations("bd")],
    ['endpoint named "peers"', turns("peers").passTurn],
    ['resource named "snap"', ({ model }) => model.resource("snap")],
    ['storage named "data"', ({ model }) => model.storage("data")],
  ])("in a step: %s", (message, step) => expect(run({ steps: [step] })).rejects.toThrow(`There is no ${message}`));

  test("among an action's parameters", async () => {
    const actions = { go: defineAction({ description: "Goes.", run: async (_, { params }) => ({ is: params.far }) }) };
    await expect(run({ actions }, on.action("go"))).rejects.toThrow('There is no parameter named "far"');
  });

  test.each([
    ["prot", { config: { prot: 1 } }],
    ["bd", { relations: [{ endpoint: "bd" }] }],
    ["options", { options: { port: 1 } }],
    ["remoteData", { relations: [{ endpoint: "db", remoteData: {} }] }],
    ["lable", { secrets: [{ content: { key: "value" }, lable: "a" }] }],
  ])("in a test's state: %s", (name, state) => expect(run({}, on.start(), state)).rejects.toThrow(`"${name}"`));

  test("in a test of the model", () => {
    const model = new TestModel();
    model.deploy(charmWith(declarations));
    expect(() => model.view.relations("app:bd")).toThrow('"bd"');
    expect(() => model.configure("app", { prot: 1 })).toThrow('"prot"');
    expect(() => model.fire("app/0", "config_changed")).toThrow('"config_changed"');
  });
});

test("blocked(…) serves as an application's status, and as a unit's", async () => {
  async function show({ model }) {
    await model.app.setStatus(blocked("Too few units", { mend: "juju add-unit app" }));
    await model.unit.setStatus(waiting("Counting"));
  }
  const { state, toolCalls } = await probe({}, show, { leader: true });
  expect(state.appStatus).toEqual({ name: "blocked", message: "Too few units: juju add-unit app" });
  expect(toolCalls.map((argv) => argv.join(" "))).toContainEqual(expect.stringMatching(/^status-set.* waiting/));
});

test("a unit file repeats a key", () => {
  const Service = {
    ExecStartPre: [
      ["/bin/mkdir", "/run/a b"],
      ["/bin/echo", "$HOME"],
    ],
    ExecStart: { lines: ["", ["/bin/shop"]] },
  };
  expect(unitFile("shop.service", { Service }).content.split("\n")).toEqual([
    "[Service]",
    'ExecStartPre="/bin/mkdir" "/run/a b"',
    'ExecStartPre="/bin/echo" "$$HOME"',
    "ExecStart=",
    'ExecStart="/bin/shop"',
    "",
  ]);
});
