import { describe, expect, test } from "vitest";
import { askPeers, barrier, defineCharm, endpoint, rollCall } from "../../../src/juju/index.ts";
import { Harness, on } from "../../../src/testing/index.ts";

const stages = { load: (key) => `load ${key}`, drop: "drop the old key" };
const LOADED = { loaded: "key2" };
const NO_GOAL_STATE = { toolErrors: { "goal-state": "no such offer" } };

/** What `ask` gives on app/0, which has confirmed. */
async function inHook(ask, { peers = {}, planned = undefined, own = LOADED, ...state } = {}) {
  let outcome;
  const handler = async (context) => {
    outcome = await ask(context);
  };
  const charm = defineCharm({
    name: "app",
    summary: "Waits",
    description: "Waits at a barrier.",
    peers: { peers: endpoint({ interface: "peers" }) },
    on: { "config-changed": handler },
    steps: [],
  });
  const relations = [{ endpoint: "peers", localUnitData: own, remoteUnits: peers }];
  const goalState = planned && { units: { "app/0": "active", ...planned } };
  await new Harness(charm).run(on.configChanged(), { leader: true, relations, goalState, ...state });
  return outcome;
}

const check = (state, roll = {}, spec = {}) =>
  inHook(async (context) => {
    const answers = await askPeers(context, "peers", ({ loaded }) => loaded === "key2");
    const rekeying = barrier({ name: "rekeying", stages, ...spec });
    return rekeying.check(context, { stage: "load", about: "key2", ...answers, ...roll });
  }, state);

describe("who is missing", () => {
  test("nobody, once every planned unit has confirmed", async () => {
    expect(await check({ peers: { "app/1": LOADED } })).toEqual({ missing: [], fault: undefined });
  });

  test.each([
    ["one that confirmed something else", { peers: { "app/1": { loaded: "key1" } } }, ["app/1"]],
    ["this unit", { own: {} }, ["app/0"]],
    ["those that have yet to join", { planned: { "app/10": "waiting", "app/2": "waiting" } }, ["app/2", "app/10"]],
    [
      "one that is being removed and is still there",
      { peers: { "app/1": {} }, planned: { "app/1": "dying" } },
      ["app/1"],
    ],
  ])("%s", async (_name, state, missing) => {
    expect(await check(state)).toMatchObject({ missing, fault: { status: { name: "waiting" } } });
  });

  test("not one that is being removed and has left", async () => {
    expect((await check({ planned: { "app/1": "dying" } })).fault).toBeUndefined();
  });

  test("those that are awaited in place of the planned units, applications first", async () => {
    const roll = { awaited: ["w/1", "w/0", "calico"], confirmed: ["w/0"] };
    expect((await check({ planned: { "app/1": "waiting" } }, roll)).missing).toEqual(["calico", "w/1"]);
  });
});

describe.each([
  ["goal-state fails", NO_GOAL_STATE, /^Juju cannot say which units exist/],
  ["this unit is dying", { planned: { "app/0": "dying" } }, /^Waiting for a leader that is not being removed/],
])("while %s", (_name, state, message) => {
  test.each([{}, { awaited: [] }])("nothing is taken for agreed (%j)", async (roll) => {
    const { missing, fault } = await check(state, roll);
    expect([missing, fault.message]).toEqual([[], expect.stringMatching(message)]);
  });

  test("force passes, and says whom it passed over", async () => {
    const tally = await check({ ...state, peers: { "app/1": {} } }, { isForced: true });
    expect(tally).toEqual({ missing: ["app/1"], fault: undefined });
  });
});

describe("the fault", () => {
  test("names the first few, and says what to do about a unit that is off", async () => {
    const peers = Object.fromEntries([1, 2, 3, 4, 5].map((n) => [`app/${n}`, {}]));
    expect((await check({ peers })).fault.fault).toEqual({
      cause: "Waiting for app/1, app/2, app/3 and 2 more to load key2 (start or remove any unit that is off)",
      code: "unconfirmed",
      subject: "rekeying",
      look: "juju status app/1 app/2 app/3",
    });
  });

  test("gives the action that forces, where there is one", async () => {
    const spec = { heading: "Rekeying", force: "rekey force=true" };
    const { message, fault } = (await check({ peers: { "app/1": {} } }, { stage: "drop" }, spec)).fault;
    expect([message, fault.mend]).toEqual([
      "Rekeying: waiting for app/1 to drop the old key (if they cannot, rekey force=true)",
      "juju run app/leader rekey force=true",
    ]);
  });
});

describe("a roll call", () => {
  const { absentees } = rollCall("peers");

  test("counts a unit that has yet to join as absent", async () => {
    const planned = { "app/1": "active", "app/2": "waiting" };
    expect(await inHook(absentees, { peers: { "app/1": {} }, planned })).toEqual(["app/2"]);
  });

  test("does not say that all are present while goal-state fails", async () => {
    const outcome = await inHook((context) => absentees(context).catch(String), NO_GOAL_STATE);
    expect(outcome).toMatch(/Juju cannot say which units exist/);
  });
});
