import fc from "fast-check";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { endpoint, ownAddresses, parseDuration, readJson, words } from "../../../src/juju/index.ts";
import { GoalState } from "../../../src/juju/model/goal-state.ts";
import { settingsFile } from "../../../src/juju/tools/call.ts";
import { relationGet } from "../../../src/juju/tools/relations.ts";
import { secretGet } from "../../../src/juju/tools/secrets.ts";
import { FakeHost, on } from "../../../src/testing/index.ts";
import { parseSettings } from "../../../src/testing/juju/tools/settings-file.ts";
import { callsOf, probe, VERSIONS } from "./probe.ts";

const SEEDED = { seed: 1 };
const declarations = {
  provides: { db: endpoint({ interface: "db" }) },
  peers: { ring: endpoint({ interface: "ring" }) },
};
const uri = `secret:${"a".repeat(20)}`;

describe.each(VERSIONS)("on Juju %s", (version) => {
  const run = (step, state, event = on.updateStatus()) => probe(declarations, step, state, { version, event });

  test("relations and units come in numeric order, without the relation being broken, and are read once", async () => {
    const remoteUnits = { "a/10": { n: "10" }, "a/2": { n: "2" } };
    const relations = [
      { endpoint: "db", id: 10, remoteApp: "b", remoteAppData: { k: "v" } },
      { endpoint: "db", id: 2, remoteUnits },
      { endpoint: "db", id: 0, remoteApp: "c" },
    ];
    const look = async ({ relations }) => {
      const [first, second, ...rest] = await relations.db.relations();
      await first.units();
      return [await first.units(), await second.appName(), await second.appData(), rest];
    };
    const result = await run(look, { relations }, on.relationBroken(relations[2]));
    const units = [
      { name: "a/2", data: { n: "2" } },
      { name: "a/10", data: { n: "10" } },
    ];
    expect(result.value).toEqual([units, "b", { k: "v" }, []]);
    expect(callsOf(result, "relation-get")).toHaveLength(3);
  });

  test("Juju gets the net change, and a repeated hook writes nothing", async () => {
    const write = async ({ model }) => {
      const [{ ownUnit, ownApp }] = await model.relations("db");
      ownUnit.update({ same: "other", gone: undefined, odd: "null\u0085 \u2028 😀" });
      ownUnit.update({ same: "1" });
      ownApp.update({ fact: "yes" });
      model.unit.state.update({ old: undefined, fresh: "1" });
      await model.unit.setPorts([80, "53/udp", "8000-8099"]);
      await model.unit.setWorkloadVersion("1.0");
      await model.secrets.put("mine", { password: "swordfish" });
      return [await ownUnit.read(), Object.keys(await model.unit.state.read()).sort()];
    };
    const relations = [{ endpoint: "db", localUnitData: { same: "1", gone: "1", other: "1" } }];
    const first = await run(write, { leader: true, relations, unitState: { old: "1" }, ports: ["8000-8010/tcp"] });
    const bag = { same: "1", other: "1", odd: "null\u0085 \u2028 😀" };
    expect([first.bag, first.appBag]).toEqual([bag, { fact: "yes" }]);
    expect(first.value).toEqual([bag, ["charm.v1.workload-version", "fresh"]]);
    expect(first.state.ports.toSorted()).toEqual(["53/udp", "80/tcp", "8000-8099/tcp"]);
    expect(first.state.workloadVersion).toBe("1.0");
    expect(callsOf(first, "state-delete")).toEqual([]);

    expect(callsOf(await run(write, first.state), /-(set|add|port)$/)).toEqual([]);
  });

  test("a follower reads its peers' application data, and cannot mistake any other for empty", async () => {
    const relations = ["ring", "db"].map((endpoint) => ({ endpoint, localAppData: { k: "v" } }));
    const readOwn = (name) => run(async ({ model }) => (await model.relations(name))[0].ownApp.read(), { relations });
    expect((await readOwn("ring")).value).toEqual({ k: "v" });
    await expect(readOwn("db")).rejects.toThrow("app/0 is not the leader");
  });

  test("a secret is read at its latest revision, and one that cannot be read is undefined", async () => {
    const refs = [{ uri }, { uri: `secret:${"b".repeat(20)}` }, { uri: "--help" }, { label: "none" }];
    const secrets = [{ uri, content: { value: "new" }, trackedContent: { value: "old" } }];
    const { value } = await run(({ model }) => Promise.all(refs.map((ref) => model.secrets.read(ref))), { secrets });
    expect(value).toEqual([{ value: "new" }, undefined, undefined, undefined]);
  });

  test("an owned secret keeps its URI, loses untracked revisions, and can be removed twice", async () => {
    const put =
      (value) =>
      async ({ model }) => {
        const uri = await model.secrets.put("mine", { value });
        await model.secrets.grant(uri, (await model.relations("db"))[0], "a/1");
        return uri;
      };
    const relations = [{ endpoint: "db", remoteUnits: { "a/0": {}, "a/1": {} } }];
    const first = await run(put("one"), { leader: true, relations });
    const second = await run(put("two"), first.state);
    const [secret] = second.state.secrets;
    expect(first.value).toMatch(/^secret:\/\/[0-9a-f-]{36}\/\w{20}$/);
    expect(secret).toMatchObject({
      uri: first.value,
      content: { value: "two" },
      revisions: [1, 2],
      grants: { 0: ["a/1"] },
    });

    const pruned = await run(put("two"), second.state, on.secretRemove(secret, 1));
    expect(pruned.state.secrets[0].revisions).toEqual([2]);
    const remove = ({ model }) => model.secrets.remove("mine");
    const removed = await run(remove, pruned.state);
    expect((await run(remove, removed.state)).state.secrets).toEqual([]);
  });

  test("a resource that is missing or empty is not attached", async () => {
    const file = { type: "file", filename: "file", description: "A file." };
    const read = ({ model }) => Promise.all(["full", "empty", "none"].map(model.resource));
    const state = { resources: { full: "x", empty: "" } };
    const { value } = await probe({ resources: { full: file, empty: file, none: file } }, read, state, { version });
    expect(value).toEqual([expect.stringMatching(/full\/file$/), undefined, undefined]);
  });

  test("a unit's own addresses leave out a virtual IP, even one that Juju prefers", async () => {
    const addresses = ["10.0.0.100/24", "10.0.0.10/24", "fd00::a/64"];
    const { value } = await run(({ model }) => ownAddresses(model, "db", ["10.0.0.100"]), { addresses });
    const ips = ["10.0.0.10", "fd00::a"];
    expect(value).toEqual({ primary: "10.0.0.10", public: "10.0.0.10", ips, all: ips });
  });
});

describe("a hook tool", () => {
  const answering = (tool, result) => {
    const host = new FakeHost();
    host.onCommand(tool, () => result);
    return host;
  };
  const refusing = (tool, reason) => answering(tool, { code: 1, stderr: `ERROR ${reason}\n` });

  test.each(['invalid value "db:7" for option -r: relation not found', "relation 7 not found", "permission denied"])(
    "that says %j means that the relation is gone",
    async (reason) => {
      expect(await relationGet(refusing("relation-get", reason), 7, "a/0")).toBeUndefined();
    },
  );

  test.each(['secret revision "abc-1" not found', 'getting secret "abc": secret backend "vault" not found'])(
    "that says %j does not mean that an owned secret is free to be made again",
    async (reason) => {
      await expect(secretGet(refusing("secret-get", reason), { label: "ca" })).rejects.toThrow(reason);
    },
  );

  test("that fails in any other way is an error, which never quotes its output", async () => {
    const down = refusing("relation-get", "connection is shut down");
    await expect(relationGet(down, 7, "a/0")).rejects.toThrow("relation-get: connection is shut down");
    await expect(secretGet(answering("secret-get", '{"password": swordfish}'), { uri })).rejects.toThrow(
      /^secret-get: the output has an unexpected shape$/,
    );
  });
});

describe("goal-state", () => {
  const statuses = (entries) => Object.fromEntries(Object.entries(entries).map(([name, status]) => [name, { status }]));
  const goalOf = (unit) =>
    new GoalState(unit, {
      units: statuses({ "app/10": "waiting", "app/2": "active", "app/3": "dying" }),
      relations: {
        db: statuses({ a: "joined", "a/0": "error", "a/1": "dying", b: "suspended", "admin/far.c": "joined" }),
      },
    });

  test.each([
    ["app/10", "alive"],
    ["app/3", "gone"],
    ["a/0", "alive"],
    ["a/1", "gone"],
    ["a/2", "gone"],
    ["b/0", "unknown"],
    ["c/0", "unknown"],
  ])("shows %s as %s, and a dying unit is sure of nothing", (unit, fate) => {
    expect([goalOf("app/2").fateOf(unit, "db"), goalOf("app/3").fateOf(unit, "db")]).toEqual([fate, "unknown"]);
  });

  test("plans the units that are not dying", () => {
    expect(goalOf("app/2").plannedUnits).toEqual(["app/2", "app/10"]);
  });
});

describe("the --file encoding", () => {
  const awkward = fc.constantFrom(...' \0\n"\\/~\x7f\x80\x85\u2028\u2029\ufeff\uffff😀', "null");
  const text = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "binary", maxLength: 1 })) });

  test("carries any text through Juju's YAML 1.1 parser", () => {
    const survives = (bag) => void expect(parseSettings(settingsFile(bag))).toEqual(bag);
    fc.assert(fc.property(fc.dictionary(text, text, { noNullPrototype: true }), survives), SEEDED);
  });

  test("names the key, not the value, of text that is not Unicode", () => {
    expect(() => settingsFile({ key: "hush\ud83d" })).toThrow(/^"key" holds text that is not valid Unicode$/);
  });
});

describe("parsers", () => {
  test("a duration is the sum of its parts", () => {
    const adds = (d, h, m, s) => parseDuration(`${d}d ${h}H${m}m${s}s`) === (((d * 24 + h) * 60 + m) * 60 + s) * 1000;
    fc.assert(fc.property(...Array(4).fill(fc.nat(999)), adds), SEEDED);
    for (const bad of ["", "5", "1.5h", "-1s", "10ms"]) expect(() => parseDuration(bad)).toThrow("not a duration");
  });

  test("a list may have spaces, commas and lines", () => {
    expect(words(" a, b\n\tc,,")).toEqual(["a", "b", "c"]);
  });

  test("another charm's JSON is of the shape asked for, or undefined", () => {
    const isSound = (text) => readJson(v.array(v.string()), text)?.every((item) => typeof item === "string") ?? true;
    fc.assert(fc.property(fc.oneof(fc.json(), fc.string(), fc.constant(undefined)), isSound), SEEDED);
    expect(readJson(v.array(v.string()), '["a", "\\u00e9"]')).toEqual(["a", "é"]);
  });
});
