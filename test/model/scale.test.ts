import { beforeAll, describe, expect, test } from "vitest";
import { SECRETS } from "../../src/partners/objects.ts";
import { accepted, act, allActive, kubeconfigsOf, restartsIn, tokensOf, up } from "./support.ts";

const CACHE = "/var/lib/juju/agents/unit-cp-0/charm/.memory/cache";

const idOf = (unit) => unit.split("/")[1].padStart(32, "0");

/** Every tenth asks as a Python worker does. */
function requestsOf(unit) {
  const node = unit.replace("/", "-");
  const ours = !unit.endsWith("7") && { request_id: idOf(unit), schema_vers: "[0,2]" };
  return {
    "kube-control": { kubelet_user: `system:node:${node}`, auth_group: "system:nodes", ...ours },
    tokens: { requests: JSON.stringify({ [`system:cos:${node}`]: "system:cos" }), ...ours },
  };
}

/** One worker is real. The rest are relation data, which a refresh makes everybody read. */
async function withWorkers(count, shape = {}) {
  const cluster = await up({ cp: 2, cni: true, ...shape });
  const { model } = cluster;
  model.setLeader("cp/0");
  const units = model.scripted.add("w", count - 1, { silently: true });
  model.scripted.write(Object.fromEntries(units.map((unit) => [unit, requestsOf(unit)])), { silently: true });
  for (const unit of ["cp/0", "cp/1", "ca/0"]) model.fire(unit, "upgrade-charm");
  await allActive(cluster);
  return cluster;
}

async function fire(cluster, unit, hook) {
  cluster.model.fire(unit, hook);
  return (await allActive(cluster))[0];
}

const costOf = ({ toolCalls, commands, requests }) => ({
  processes: 1 + toolCalls.length + commands.length,
  requests: requests.length,
});

/** A unit asks after its daemons, its Node and etcd in whichever hook comes 10 seconds after it last did. */
const isHealthCheck = ({ method, url }) =>
  url.endsWith("/v3/maintenance/status") ||
  (method === "GET" && /\/((live|ready|health)z|nodes\/machine-\d+)$/.test(new URL(url).pathname));
const costOfWork = (hook) => costOf({ ...hook, requests: hook.requests.filter((request) => !isHealthCheck(request)) });

const answersOn = (cluster, endpoint, key) => {
  const { applicationData, unitData } = cluster.bags(`cp:${endpoint}`).cp;
  return [applicationData, unitData[cluster.leaderOf("cp")]].flatMap((bag) => Object.keys(JSON.parse(bag[key])));
};

describe.each([3, 1000])("with %i workers", (count) => {
  let cluster;
  beforeAll(async () => {
    cluster = await withWorkers(count, { lb: 1 });
  });

  test.each([
    ["cp/0", { processes: 8, requests: 0 }],
    ["cp/1", { processes: 8, requests: 0 }],
    ["w/0", { processes: 7, requests: 0 }],
    ["ca/0", { processes: 5, requests: 0 }],
    ["etcd/0", { processes: 8, requests: 6 }],
    ["lb/0", { processes: 7, requests: 0 }],
  ])("a hook of %s that changes nothing costs %o, and writes nothing", async (unit, cost) => {
    cluster.model.clock.advance(10_000);
    await fire(cluster, unit, "config-changed");
    const hook = await fire(cluster, unit, "config-changed");
    expect([costOf(hook), hook.writes, hook.restarts]).toEqual([cost, [], []]);
  });

  test.each([
    ["cp/0", { processes: 8, requests: 8 }],
    ["w/0", { processes: 7, requests: 3 }],
  ])("after 10 seconds, %s also checks its health, for %o", async (unit, cost) => {
    cluster.model.clock.advance(10_000);
    const hook = await fire(cluster, unit, "config-changed");
    expect([costOf(hook), costOfWork(hook).requests]).toEqual([cost, 0]);
  });

  test("one more worker is admitted, heard of and revoked at a fixed cost", async () => {
    const { scripted } = cluster.model;
    const [unit] = scripted.add("w", 1);
    await allActive(cluster);
    const changedOn = (hooks, unit, event) =>
      costOfWork(hooks.find((hook) => hook.unit === unit && hook.hook === `kube-control-relation-${event}`));

    scripted.write({ [unit]: { "kube-control": requestsOf(unit)["kube-control"] } });
    const joining = await allActive(cluster);
    expect(tokensOf(cluster, unit)).toHaveLength(3);
    expect(changedOn(joining, "cp/0", "changed")).toEqual({ processes: 13, requests: 6 });
    expect(changedOn(joining, "w/0", "changed")).toEqual({ processes: 5, requests: 0 });
    expect(joining.filter(({ unit }) => unit === "w/0").flatMap(({ writes }) => writes)).toEqual([]);

    scripted.remove([unit]);
    const leaving = await allActive(cluster);
    expect(tokensOf(cluster, unit)).toEqual([]);
    expect(changedOn(leaving, "cp/0", "departed")).toEqual({ processes: 13, requests: 7 });
    expect(restartsIn([...joining, ...leaving])).toEqual([]);
    expect(answersOn(cluster, "kube-control", "creds")).toHaveLength(count);
    expect(answersOn(cluster, "tokens", "tokens")).toHaveLength(count);
  });

  test("a worker's claim to a turn is answered at a fixed cost, and leaves the credentials as they are", async () => {
    const { model, daemons } = cluster;
    const published = () => cluster.bags("cp:kube-control").cp.applicationData;
    const holder = () => JSON.parse(published()["charm.v1.turn"]).unit;
    const claim = (unit, ticket) =>
      model.scripted.write({ [unit]: { "kube-control": { "charm.v1.turn-ticket": ticket } } });
    const [first, second] = model.scripted.ids();
    const [{ creds }, tokens] = [published(), daemons.tokens];

    const costs = [];
    for (const [unit, ticket, expected] of [
      [first, "a-1", first],
      [second, "a-2", first],
      [first, "", second],
    ]) {
      claim(unit, ticket);
      const hooks = await allActive(cluster);
      costs.push(hooks.filter(({ unit }) => unit === "cp/0").map(costOfWork));
      expect(holder()).toBe(expected);
    }
    expect(costs).toEqual([
      [{ processes: 8, requests: 3 }],
      [{ processes: 7, requests: 3 }],
      [{ processes: 8, requests: 3 }],
    ]);
    expect([published().creds, daemons.tokens]).toEqual([creds, tokens]);

    // An answer to a request leaves the grant alone too.
    await act(cluster, "cp/0", "rotate-tokens", { unit: first });
    expect([published().creds === creds, holder()]).toEqual([false, second]);
    claim(second, "");
    await allActive(cluster);
  });

  test("whatever changed without an event heals within 50 update-status hooks, each of bounded cost", async () => {
    const { model, daemons } = cluster;
    const [renamed, vanished] = [model.scripted.ids().at(-1), model.scripted.ids()[0]];
    // Any other unit keeps its node's name.
    model.configure("cp", { "admin-applications": "w" });
    await allActive(cluster);
    await fire(cluster, "cp/0", "update-status");
    model.scripted.write({ [renamed]: { "kube-control": { kubelet_user: "system:node:new" } } }, { silently: true });
    model.scripted.remove([vanished], { silently: true });
    daemons.objects.delete(`${SECRETS}/${tokensOf(cluster, "w/0").find(({ user }) => user.includes("node")).name}`);
    expect(accepted(cluster, kubeconfigsOf(cluster, "w/0"))).toEqual([false, true, true]);

    const isRenamed = () => tokensOf(cluster, renamed).some(({ user }) => user === "system:node:new");
    for (let round = 0; round < 50; round++) {
      const hook = await fire(cluster, "cp/0", "update-status");
      const mends = hook.toolCalls.some(([tool]) => tool === "relation-set");
      expect(costOf(hook).processes).toBeLessThanOrEqual(mends ? 100 : 80);
    }
    expect([isRenamed(), tokensOf(cluster, vanished)]).toEqual([true, []]);
    expect(accepted(cluster, kubeconfigsOf(cluster, "w/0"))).toEqual([true, true, true]);
  });

  test("answers deleted through juju exec are all back after one update-status", async () => {
    const before = answersOn(cluster, "kube-control", "creds");
    const [{ id }] = cluster.model.view.relations("cp:kube-control");
    cluster.model.exec("cp/0", `relation-set -r ${id} creds=`);
    await cluster.settle();
    expect(cluster.bags("cp:kube-control").cp.unitData["cp/0"].creds).toBeUndefined();
    await fire(cluster, "cp/0", "update-status");
    expect(answersOn(cluster, "kube-control", "creds")).toEqual(before);
  });

  async function processesOfTakeover(unit) {
    const before = cluster.daemons.tokens;
    cluster.model.setLeader(unit);
    const hooks = await allActive(cluster);
    expect([cluster.daemons.tokens, restartsIn(hooks)]).toEqual([before, []]);
    return hooks.filter((hook) => hook.unit === unit).reduce((sum, hook) => sum + costOf(hook).processes, 0);
  }

  test("a unit that never led has read ahead, takes over at a fixed cost, and mints and restarts nothing", async () => {
    await fire(cluster, "cp/1", "upgrade-charm");
    for (let read = 0; read < count; read += 20)
      expect(costOf(await fire(cluster, "cp/1", "update-status")).processes).toBeLessThanOrEqual(100);
    expect(await processesOfTakeover("cp/1")).toBeLessThanOrEqual(50);
  });

  test("a follower reads a worker's request as it changes, and not again when it comes to lead", async () => {
    const [unit] = cluster.model.scripted.add("w", 1);
    cluster.model.scripted.write({ [unit]: requestsOf(unit) });
    await allActive(cluster);
    cluster.model.setLeader("cp/0");
    const calls = (await allActive(cluster)).flatMap(({ toolCalls }) => toolCalls);
    expect(calls.filter((argv) => argv.includes(unit))).toEqual([]);
    expect(answersOn(cluster, "kube-control", "creds")).toHaveLength(cluster.model.scripted.ids().length + 1);
  });

  test("one that has just been refreshed reads each request once", async () => {
    await fire(cluster, "cp/1", "upgrade-charm");
    expect(await processesOfTakeover("cp/1")).toBeLessThanOrEqual(2 * count + 40);
  });
});

describe("the leader's cache", () => {
  test("is not used after another unit has led, though no hook said so", async () => {
    const cluster = await withWorkers(3);
    const { model } = cluster;
    const stale = model.host("cp/0").disk.read(CACHE);
    model.setLeader("cp/1");
    model.runAction("cp/1", "rotate-tokens", { unit: "w/0" });
    while ((await model.step("cp/1")) || (await model.step("w/0")));
    model.setLeader("cp/0");
    expect(model.host("cp/0").disk.read(CACHE)).toBe(stale);

    const first = await model.step("cp/0");
    expect(first.hook).not.toBe("leader-elected");
    expect(
      first.toolCalls.filter((argv) => argv[0] === "relation-get" && argv.includes("--app")).length,
    ).toBeGreaterThan(2);
    await allActive(cluster);
    expect(tokensOf(cluster, "w/0")).toHaveLength(4);
  });

  test("outlasts an action that only reads", async () => {
    const cluster = await withWorkers(3);
    await act(cluster, "cp/0", "get-kubeconfig");
    const hook = await fire(cluster, "cp/0", "config-changed");
    expect([costOf(hook).requests, hook.writes]).toEqual([0, []]);
  });
});
