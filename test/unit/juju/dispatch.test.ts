import { describe, expect, test } from "vitest";
import {
  ActionFailure,
  active,
  blocked,
  defineAction,
  dispatch,
  endpoint,
  maintenance,
  option,
  param,
  parseDuration,
  refusePythonState,
  waiting,
} from "../../../src/juju/index.ts";
import { SetupError } from "../../../src/machine/command.ts";
import { FakeHost, Harness, on, TestModel } from "../../../src/testing/index.ts";
import { callsOf, charmWith, probe, shown, VERSIONS } from "./probe.ts";

const stoppedBy = (problem) => () => {
  throw problem;
};
const grace = option.string({ description: "How long.", default: "1m", parse: parseDuration });
const requires = { db: endpoint({ interface: "db" }) };

describe.each(VERSIONS)("on Juju %s", (version) => {
  const harnessFor = (definition) => new Harness(charmWith(definition), { version });

  test("a stopped step stops only those that need it, and no step runs twice", async () => {
    const ran = [];
    const missing = () => {
      ran.push("missing");
      throw waiting("No database");
    };
    const steps = [
      async ({ need }) => ran.push(`needed ${await need(missing)}`),
      async ({ want }) => ran.push(`wanted ${await want(missing)}`),
      missing,
      async ({ need }) => ran.push(`got ${await need(() => 7)}`),
    ];
    const { state } = await harnessFor({ steps }).run(on.start());
    expect(ran).toEqual(["missing", "wanted undefined", "got 7"]);
    expect(shown(state.status)).toBe("waiting: No database");
  });

  test.each([
    ["active: Ready", []],
    ["active: a", [active("a"), active("b")]],
    ["maintenance: c", [active("a"), waiting("b"), maintenance("c")]],
    ["blocked: b", [maintenance("a"), blocked("b"), blocked("c")]],
  ])("the first of the most urgent statuses wins: %s", async (expected, statuses) => {
    expect((await probe({}, ({ report }) => statuses.forEach(report), {}, { version })).status).toBe(expected);
  });

  test("a machine that refuses blocks the unit, and a bug fails the hook even under `want`", async () => {
    expect((await probe({}, stoppedBy(new SetupError("Disk full")), {}, { version })).status).toBe(
      "blocked: Disk full",
    );
    const steps = [({ want }) => want(stoppedBy(new RangeError("a bug")))];
    await expect(harnessFor({ steps }).run(on.start())).rejects.toThrow(RangeError);
  });

  test("a bad option blocks, while the last good value stays in force", async () => {
    const seen = [];
    const steps = [({ options }) => seen.push(options.grace), () => seen.push("other")];
    const harness = harnessFor({ options: { grace }, steps });
    const bad = { config: { grace: "soon" } };
    const { state } = await harness.run(on.install(), bad);
    expect(shown(state.status)).toBe(
      'blocked: Invalid option grace: "soon" is not a duration (such as 90s, 1h30m or 7d)',
    );
    expect(seen.splice(0)).toEqual(["other"]);

    await harness.run(on.configChanged(), { config: { grace: "2s" } });
    await harness.run(on.configChanged(), bad);
    const again = await harness.run(on.updateStatus(), bad);
    expect(seen).toEqual([2000, "other", 2000, "other", 2000, "other"]);
    expect([again.state.status.name, again.writes]).toEqual(["blocked", []]);
  });

  test("a handler runs on its own hook, before the steps", async () => {
    const ran = [];
    const harness = harnessFor({ on: { start: () => ran.push("handler") }, steps: [() => ran.push("step")] });
    await harness.run(on.install());
    await harness.run(on.start());
    expect(ran).toEqual(["step", "handler", "step"]);
  });

  test("an action gets parsed parameters, and reconciles only if it says so", async () => {
    const run = async (_, { params, progress }) => {
      await progress("--working");
      return { took: { ms: params.grace }, forced: params.force ?? "unset" };
    };
    const action = { description: "Waits.", params: { grace, force: param.boolean({ description: "Now." }) }, run };
    const actions = { wait: defineAction(action), mend: defineAction({ ...action, reconcile: true }) };
    const harness = harnessFor({ actions, steps: [stoppedBy(waiting("Reconciled"))] });

    const { results, progress, state } = await harness.run(on.action("wait"));
    expect([results, progress]).toEqual([{ took: { ms: "60000" }, forced: "unset" }, ["--working"]]);
    expect(state.status.message).not.toBe("Reconciled");
    expect((await harness.run(on.action("mend"))).state.status.message).toBe("Reconciled");
    await expect(harness.run(on.action("wait", { grace: "x" }))).rejects.toThrow(/^Invalid parameter grace: "x"/);
  });

  test.each([new ActionFailure("No"), waiting("No"), new SetupError("No")])("%o fails an action", async (problem) => {
    const actions = { go: defineAction({ description: "Goes.", run: stoppedBy(problem) }) };
    await expect(harnessFor({ actions }).run(on.action("go"))).rejects.toMatchObject({
      name: "ActionFailed",
      message: "No",
    });
  });

  test("a dying unit runs no step once it knows, tears down in `stop`, and leaves no state", async () => {
    const ran = [];
    const model = new TestModel({ version });
    const note = (what) => (context) => ran.push(`${what} ${context.event.name}`);
    model.deploy(charmWith({ options: { grace }, requires, steps: [note("step")], teardown: [note("teardown")] }));
    model.deploy(charmWith({ name: "db", provides: requires }), { units: 2 });
    model.integrate("app", "db");
    await model.settle();
    expect(model.host("app/0").disk.list("/var/lib/charm-state")).toEqual(["app-0"]);

    ran.length = 0;
    model.removeUnit("app/0");
    await model.settle();
    expect(ran).toEqual(["teardown stop"]);
    expect(model.host("app/0").disk.list("/var/lib/charm-state")).toEqual([]);
  });

  test("a dying unit reconciles neither in a hook nor after an action, whatever the action is called", async () => {
    const bug = stoppedBy(new Error("It ran"));
    const actions = { stop: defineAction({ description: "Stops.", reconcile: true, run: async () => ({}) }) };
    const harness = harnessFor({ requires, actions, steps: [bug], teardown: [bug] });
    const relations = [{ endpoint: "db", remoteUnits: { "db/0": {} } }];
    const departed = await harness.run(on.relationDeparted("db"), { dying: true, relations });
    const { state } = await harness.run(on.action("stop"), departed.state);
    expect(shown(state.status)).toBe("maintenance: Being removed");
  });

  test.each([
    [false, "active: Ready"],
    [true, "maintenance: Being removed"],
  ])("goal-state tells why a relation is broken (dying: %s)", async (dying, expected) => {
    const state = { dying, relations: [{ endpoint: "db" }] };
    const { status } = await probe({ requires }, () => {}, state, { version, event: on.relationBroken("db") });
    expect(status).toBe(expected);
  });
});

describe("guards", () => {
  const bug = stoppedBy(new Error("It ran"));
  const actions = { go: defineAction({ description: "Goes.", run: bug }) };
  const REFUSAL = "Cannot take over from the Python charm: juju refresh app --switch app";
  const overPython = (definition) => {
    const harness = new Harness(charmWith({ ...definition, guards: [refusePythonState], actions }));
    harness.host.disk.write("/var/lib/juju/agents/unit-app-0/charm/.unit-state.db", "");
    return harness;
  };

  test("hold back steps, handlers, actions and teardown", async () => {
    const harness = overPython({ steps: [bug], on: { "upgrade-charm": bug }, teardown: [bug] });
    const { state, writes } = await harness.run(on.upgradeCharm());
    expect([shown(state.status), writes]).toEqual([`blocked: ${REFUSAL}`, []]);
    await expect(harness.run(on.action("go"))).rejects.toThrow(REFUSAL);
    await expect(harness.run(on.stop())).resolves.toBeDefined();
  });

  test("give the status, even over a bad option", async () => {
    const { state } = await overPython({ options: { grace } }).run(on.upgradeCharm(), { config: { grace: "soon" } });
    expect(state.status.message).toBe(REFUSAL);
  });
});

describe("logging", () => {
  test("costs one juju-log call per level, and none for debug", async () => {
    const result = await probe({}, ({ log }) => {
      log.debug("quiet");
      log.info("one");
      log.warn("careful");
      log.info({ port: 80 }, "two");
    });
    expect(result.logs.map(({ msg }) => msg)).toEqual(["quiet", "one", "careful", "two"]);
    expect(result.toolCalls.filter(([tool]) => tool === "juju-log")).toEqual([
      ["juju-log", "--log-level=INFO", "--", 'one\ntwo {"port":80}'],
      ["juju-log", "--log-level=WARNING", "--", "careful"],
    ]);
  });

  test("survives text that argv cannot carry", async () => {
    const result = await probe({}, ({ log }) => log.info(`a\0${"é".repeat(200_000)}`));
    expect(callsOf(result, "juju-log")).toHaveLength(1);
    expect(result.debugLog.find(({ level }) => level === "INFO").message).toMatch(/^aéé.*…$/);
  });

  test("keeps secrets out of logs, statuses, errors and argv", async () => {
    const model = new TestModel();
    const leak = async ({ model, log }) => {
      await model.secrets.put("mine", { value: "HUSH-in-a-juju-secret" });
      model.conceal("HUSH-concealed-by-name");
      const text = "HUSH-in-a-juju-secret, HUSH-concealed-by-name, -----BEGIN EC PRIVATE KEY-----\nHUSH";
      log.info({ token: "HUSH", nested: { password: "HUSH", text } }, text);
      await model.unit.setStatus(maintenance(text));
      throw new Error(text);
    };
    model.deploy(charmWith({ steps: [leak] }));
    const [hook] = await model.settle({ allowErrors: true });
    const said = JSON.stringify([hook.logs, hook.toolCalls, model.view.logs]);
    expect(said).toContain("install failed: Error: [redacted], [redacted], [redacted]");
    expect(said).not.toContain("HUSH");
    expect(model.host("app/0").disk.list("/run/charm-secrets")).toEqual([]);
  });
});

describe("declarations", () => {
  test("give the YAML that Juju reads", () => {
    const params = { count: param.int({ description: "How many.", required: true }) };
    const actions = { go: defineAction({ description: "Goes.", params, run: async () => ({}) }) };
    expect(charmWith({ options: { grace }, requires, actions }).description).toStrictEqual({
      metadata: { name: "app", summary: "An app", description: "An app.", requires: { db: { interface: "db" } } },
      config: { options: { grace: { type: "string", default: "1m", description: "How long." } } },
      actions: {
        go: {
          description: "Goes.",
          params: { count: { type: "integer", description: "How many." } },
          required: ["count"],
          additionalProperties: false,
        },
      },
    });
  });

  test.each([
    [{ name: "app-1" }, 'Juju does not accept "app-1"'],
    [{ peers: { Ring: requires.db } }, 'Juju does not accept "Ring"'],
    [{ requires, provides: requires }, '"db" is declared twice'],
  ])("are refused where Juju would refuse them (%#)", (definition, reason) => {
    expect(() => charmWith(definition)).toThrow(reason);
  });
});

test("a charm that is run by hand says that only Juju can run it", async () => {
  const runtime = { env: {}, host: new FakeHost(), write() {} };
  await expect(dispatch(charmWith({}), runtime)).rejects.toThrow("only Juju can run a charm");
});
