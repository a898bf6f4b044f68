import { describe, expect, test } from "vitest";
import { endpoint } from "../../../src/juju/index.ts";
import { ActionFailed, Harness, InconsistentState, on } from "../../../src/testing/index.ts";
import { client, SETTINGS, vault, withSteps } from "./charms.ts";

const uri = `secret:${"a".repeat(20)}`;
const clients = { endpoint: "vault", remoteUnits: { "client/0": { a: "1" }, "client/1": {} } };
const served = {
  relations: [{ endpoint: "vault", remoteAppData: { uri }, remoteUnits: { "vault/0": {}, "vault/1": {} } }],
  secrets: [{ uri, content: { password: "new" }, trackedContent: { password: "old" } }],
};

test("state goes in, comes out, and can go in again", async () => {
  const harness = new Harness(vault);
  const { state, logs, debugLog } = await harness.run(on.relationJoined(clients), {
    leader: true,
    relations: [clients],
  });
  const [secret] = state.secrets;
  expect(secret).toMatchObject({ owner: "application", content: { password: "swordfish" }, grants: { 0: ["client"] } });
  expect(state.relations).toMatchObject([{ ...clients, id: 0, localAppData: { uri: secret.uri } }]);
  expect([state.status.name, state.ports]).toEqual(["active", ["8200/tcp"]]);
  expect(logs).toEqual([{ level: "info", msg: "Sharing", port: 8200 }]);
  expect(debugLog.some(({ level, message }) => level === "INFO" && message.startsWith("vault:0: Sharing"))).toBe(true);

  const again = await harness.run(on.relationChanged(clients, "client"), state);
  expect([again.state, again.writes]).toEqual([state, []]);
  const changed = await harness.run(on.configChanged(), { ...state, config: { password: "changed" } });
  expect(changed.state.secrets[0].revisions).toEqual([1, 2]);
  const pruned = await harness.run(on.secretRemove(secret, 1), changed.state);
  expect(pruned.state.secrets[0].revisions).toEqual([2]);
});

test("the machine lasts from run to run", async () => {
  const harness = new Harness(client);
  const { state, host, restarts } = await harness.run(on.secretChanged(served.secrets[0]), served);
  expect([host.disk.read(SETTINGS), restarts]).toEqual(['{"password":"new"}', ["client.service"]]);
  expect(state.secrets).toMatchObject([{ uri, trackedContent: undefined }]);
  expect((await harness.run(on.updateStatus(), state)).restarts).toEqual([]);
});

test.each([
  [on.install(), "Waiting for a password", [2]],
  [on.relationCreated("vault"), "Sees 0", [2]],
  [on.relationJoined("vault", "vault/1"), "Sees 2", [2]],
  [on.relationDeparted("vault", "vault/1"), "Sees 1", [1]],
  [on.relationBroken("vault"), "Waiting for a password", []],
])("the charm sees what Juju would show (%#)", async (event, message, units) => {
  const { state } = await new Harness(client).run(event, served);
  expect(state.status.message).toBe(message);
  expect(state.relations.map(({ remoteUnits }) => Object.keys(remoteUnits).length)).toEqual(units);
});

test("a subordinate has a principal, and storage and resources are there", async () => {
  const declarations = {
    subordinate: true,
    requires: { host: endpoint({ interface: "juju-info", scope: "container" }) },
    storage: { data: { type: "filesystem" } },
    resources: { motd: { type: "file", filename: "motd", description: "A message." } },
  };
  const seen = [];
  const charm = withSteps(declarations, async ({ model, host }) => {
    const [relation] = await model.relations("host");
    seen.push(model.principalUnit, await relation.units(), (await model.storage("data"))[0].location);
    seen.push(host.files.read(await model.resource("motd")));
  });
  await new Harness(charm).run(on.storageAttached("data/3"), {
    relations: [{ endpoint: "host", remoteUnits: { "db/4": { a: "1" } } }],
    storage: { "data/3": "/srv" },
    resources: { motd: "hello" },
  });
  expect(seen).toEqual(["db/4", [{ name: "db/4", data: { a: "1" } }], "/srv", "hello"]);
});

describe("actions", () => {
  const fate = async (unit, state) => (await new Harness(vault).run(on.action("fate", { unit }), state)).results.fate;

  test("see a goal-state that follows from the relations, unless one is given", async () => {
    const relations = [clients, { endpoint: "ring", remoteUnits: { "vault/1": {} } }];
    const fates = ["client/1", "client/2", "vault/1", "vault/2"].map((unit) => fate(unit, { relations }));
    expect(await Promise.all(fates)).toEqual(["alive", "gone", "alive", "gone"]);
    const goalState = { relations: { vault: { client: "joined", "client/1": "dying" } } };
    expect(await fate("client/1", { relations, goalState })).toBe("gone");
    const far = `remote-${"0".repeat(32)}/0`;
    expect(await fate(far, { relations: [{ endpoint: "vault", remoteUnits: { [far]: {} } }] })).toBe("unknown");
  });

  test("that fail throw, with what they did", async () => {
    const error = await fate("").catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ActionFailed);
    expect([error.message, error.result.progress]).toEqual(["Name a unit", ["Asking"]]);
  });
});

test("a failed hook throws the charm's own error, and a refused commit Juju's", async () => {
  await expect(new Harness(vault).run(on.start(), { config: { password: "crash" } })).rejects.toThrow(RangeError);
  const careless = withSteps({}, ({ host }) => host.run("secret-remove", [uri]));
  await expect(new Harness(careless).run(on.start())).rejects.toThrow("cannot apply changes");
});

test.each([
  [{ config: { nope: 1 } }, 'unknown option "nope"'],
  [{ config: { password: 1 } }, "expected string"],
  [{ relations: [{ endpoint: "nope" }] }, "not among the charm's endpoints"],
  [
    {
      relations: [
        { ...clients, id: 1 },
        { endpoint: "ring", id: 1 },
      ],
    },
    "the id 1",
  ],
  [{ relations: [clients, clients] }, "there twice"],
  [{ relations: [{ ...clients, remoteApp: "other" }] }, 'not of "other"'],
  [{ relations: [{ endpoint: "ring", remoteUnits: { "vault/0": {} } }] }, "among its own peers"],
  [{ relations: [{ endpoint: "vault", remoteAppData: { a: 1 } }] }, "must be a string"],
  [{ secrets: [{ uri: "x", content: {} }] }, "needs a URI"],
  [{ secrets: [{ owner: "unit", content: { key: "a" }, grants: { 5: ["a"] } }] }, "relation 5"],
  [{ secrets: [{ owner: "app", content: { key: "a" } }] }, 'neither "unit" nor "application"'],
  [{ secrets: [{ content: { PW: "a" } }] }, 'the key "PW"'],
  [{ storage: { "data/0": "/srv" } }, "charm's storage"],
  [{ resources: { nope: "" } }, "unrecognized resource"],
  [{}, "leader: true", on.leaderElected()],
  [{}, 'no "vault" relations', on.relationChanged("vault")],
  [{ relations: [clients] }, "no remote unit client/9", on.relationJoined(clients, "client/9")],
  [{ relations: [{ endpoint: "ring" }] }, "never broken", on.relationBroken("ring")],
  [{}, "not in the state", on.secretChanged(served.secrets[0])],
  [{}, '"unit" property is missing', on.action("fate")],
])("refuses %j", async (state, reason, event = on.start()) => {
  const error = await new Harness(vault).run(event, state).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InconsistentState);
  expect(error.message).toContain(reason);
});
