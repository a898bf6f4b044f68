import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm, endpoint } from "../../src/juju/index.ts";
import { toAccess } from "../../src/partners/reading.ts";
import { accepted, act, allActive, expectJoined, followerOf, HOUR, kubeconfigsOf, tokensOf, up } from "./support.ts";

const ALL = [true, true, true];
const NONE = [false, false, false];

/** Hands the lease to `next`. The old leader, if it stays on, is told nothing. */
function depose(cluster, next, power) {
  const old = cluster.leaderOf("cp");
  cluster.model.setLeader(next);
  if (power === "off") cluster.model.powerOff(cluster.machineOf(old));
  return old;
}

const powerOn = (cluster, unit) => cluster.model.powerOn(cluster.machineOf(unit));

/** Asks as the Python worker does: in schema 0, with no request id. */
const pythonWorker = defineCharm({
  name: "python",
  summary: "An older worker",
  description: "An older worker",
  requires: { "kube-control": endpoint({ interface: "kube-control" }), tokens: endpoint({ interface: "tokens" }) },
  steps: [
    async ({ model }) => {
      for (const { ownUnit } of await model.relations("kube-control"))
        ownUnit.update({ kubelet_user: "system:node:old", auth_group: "system:nodes" });
      for (const { ownUnit } of await model.relations("tokens"))
        ownUnit.update({ requests: '{"system:cos:old": "system:cos"}' });
    },
  ],
});

describe("three control planes", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ cp: 3 });
  });

  describe.each(["on", "off"])("with the old leader %s", (power) => {
    test("after each change of leader, a new worker gets its monitoring token and goes active", async () => {
      cluster.model.setLeader("cp/1");
      await allActive(cluster);
      // Stale copies once won by unit number, so the lease moves both up and down.
      for (const next of ["cp/2", "cp/0"]) {
        const old = depose(cluster, next, power);
        const unit = cluster.addUnit("w");
        await allActive(cluster);

        expectJoined(cluster, unit);
        const { value } = tokensOf(cluster, unit).find(({ user }) => user === `system:cos:${cluster.nodeNameOf(unit)}`);
        const delivered = cluster.model.view.secrets().find(({ content }) => content.tokens?.includes(value));
        expect(delivered.grants).toEqual([unit]);
        powerOn(cluster, old);
      }
    });

    test("every kubeconfig holds the rotated token, whichever control plane is stale", async () => {
      cluster.model.setLeader("cp/2");
      await allActive(cluster);
      const workers = cluster.unitsOf("w");
      const before = workers.flatMap((unit) => kubeconfigsOf(cluster, unit));

      const old = depose(cluster, "cp/0", power);
      await act(cluster, "cp/0", "rotate-tokens");
      await allActive(cluster);
      for (const unit of workers) expectJoined(cluster, unit);
      expect(accepted(cluster, before)).toEqual(workers.flatMap(() => NONE));

      powerOn(cluster, old);
      await allActive(cluster);
      for (const unit of workers) expectJoined(cluster, unit);
      for (const [unit, bag] of Object.entries(cluster.bags("cp:kube-control").cp.unitData))
        expect("creds" in bag, unit).toBe(unit === "cp/0");
    });
  });

  test("a Python worker finds one copy of its own credentials, the current one, across a change of leader", async () => {
    cluster.model.deploy(pythonWorker);
    for (const name of ["kube-control", "tokens"]) cluster.integrate(`python:${name}`, `cp:${name}`);
    await allActive(cluster);
    const copies = (name, key) =>
      Object.values(cluster.bags(`cp:${name}`, "python").cp.unitData).flatMap((bag) =>
        bag[key] ? JSON.parse(bag[key]) : [],
      );
    const expectCurrent = () => {
      const token = (user) => tokensOf(cluster, "python/0").findLast((each) => each.user === user).value;
      const entry = {
        scope: "python/0",
        kubelet_token: token("system:node:old"),
        proxy_token: token("juju:proxy:python/0"),
        client_token: token("juju:client:python/0"),
      };
      expect(copies("kube-control", "creds")).toEqual([{ "system:node:old": entry }]);
      expect(copies("tokens", "tokens")).toEqual([{ "system:cos:old": token("system:cos:old") }]);
    };
    expectCurrent();

    cluster.model.setLeader(followerOf(cluster, "cp"));
    await act(cluster, "cp/leader", "rotate-tokens", { unit: "python/0" });
    await allActive(cluster);
    expectCurrent();
    expect(tokensOf(cluster, "python/0")).toHaveLength(8);

    await cluster.later(2 * HOUR);
    expectCurrent();
    expect(tokensOf(cluster, "python/0")).toHaveLength(4);
  });
});

test("every unit of three applications of three, and of one in another model, registers", async () => {
  const cluster = await up({ w: 0 });
  const apps = ["a", "b", "c"].map((name) => cluster.addWorkers(name, { units: 3 }));
  apps.push(cluster.addWorkers("a", { model: "far" }));
  await allActive(cluster);

  const units = apps.flatMap((app) => cluster.unitsOf(app));
  for (const unit of units) expectJoined(cluster, unit);
  expect(cluster.nodeNames).toHaveLength(11);
  expect(new Set(units.flatMap((unit) => kubeconfigsOf(cluster, unit).map(({ token }) => token))).size).toBe(30);
});

describe("two workers", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ w: 2 });
  });
  const admin = async () => toAccess(JSON.parse((await act(cluster, "cp/0", "get-kubeconfig")).kubeconfig));

  test("rotate-tokens for one unit leaves the others alone", async () => {
    const [first, second] = ["w/0", "w/1"].map((unit) => kubeconfigsOf(cluster, unit));
    expect(await act(cluster, "cp/0", "rotate-tokens", { unit: "w/0" })).toMatchObject({ replaced: "4", holders: "1" });
    expect(accepted(cluster, first)).toEqual(ALL);

    await allActive(cluster);
    expect(accepted(cluster, first)).toEqual(NONE);
    expectJoined(cluster, "w/0");
    expect(kubeconfigsOf(cluster, "w/1")).toEqual(second);
  });

  test("rotate-tokens for all spares the admin, and a worker that is off keeps its old tokens until it is back", async () => {
    const [own, on, off] = ["cp/0", "w/0", "w/1"].map((unit) => kubeconfigsOf(cluster, unit));
    cluster.model.powerOff(cluster.machineOf("w/1"));
    await act(cluster, "cp/0", "rotate-tokens");
    await allActive(cluster);
    await cluster.later(3 * HOUR);
    expect([own, on, off].map((old) => accepted(cluster, old))).toEqual([[false, false, true], NONE, ALL]);

    powerOn(cluster, "w/1");
    await allActive(cluster);
    expect(accepted(cluster, off)).toEqual(NONE);
    expectJoined(cluster, "w/1");
  });

  test("rotate-tokens with admin voids the kubeconfig that was handed out", async () => {
    const before = await admin();
    await act(cluster, "cp/0", "rotate-tokens", { admin: true });
    await allActive(cluster);
    expect(accepted(cluster, [before, await admin()])).toEqual([false, true]);
  });

  test("rotate-tokens for an unknown unit fails and mints nothing", async () => {
    const before = cluster.daemons.tokens;
    const { status, message } = await cluster.model.run("cp/0", "rotate-tokens", { unit: "w/9" });
    expect([status, message]).toEqual(["failed", "w/9 holds no tokens"]);
    expect(cluster.daemons.tokens).toEqual(before);
  });

  test("of two units with one node name, the holder keeps it and the other gets nothing until it leaves", async () => {
    const name = cluster.nodeNameOf("w/0");
    const twin = cluster.addUnit("w", { hostname: name.toUpperCase() });
    await cluster.settle();
    expect(cluster.troubles).toEqual({
      [twin]: `blocked: Refused on kube-control: user system:node:${name} belongs to w/0`,
    });
    expect(cluster.statusOf("cp/0")).toContain(`Refused ${twin}`);
    expect(tokensOf(cluster, twin)).toEqual([]);
    expectJoined(cluster, "w/0");

    cluster.model.removeUnit("w/0");
    await allActive(cluster);
    expectJoined(cluster, twin);
  });
});

test("secret-remove gets through on a retry, when the failed commit had already removed the revision", async () => {
  const cluster = await up();
  // The leader tracks the revision that it replaced, so it takes two rotations to free one.
  await act(cluster, "cp/0", "rotate-tokens");
  await cluster.settle();
  await act(cluster, "cp/0", "rotate-tokens");
  cluster.model.host("cp/0").onEffect(({ argv }) => {
    if (argv?.[0] === "secret-remove") cluster.model.failNextCommit("cp/0", { keepSecrets: true });
  });
  const hooks = await cluster.settle({ retries: 5 });
  const exits = hooks.filter(({ hook }) => hook === "secret-remove").map(({ exit }) => exit !== 0);
  expect(exits.slice(0, 2)).toEqual([true, false]);
  expect(cluster.troubles).toEqual({});
});

test("a control plane that has seen a later store than etcd now holds reads the store afresh", async () => {
  const cluster = await up({ cp: 2 });
  const follower = followerOf(cluster, "cp");
  cluster.model.exec(follower, "state-set token-store.v1.newest-seen=999999");
  await cluster.settle();
  const listsIn = (hooks) =>
    hooks
      .filter(({ unit }) => unit === follower)
      .flatMap(({ requests }) => requests.map(({ url }) => new URL(url).searchParams))
      .filter((query) => query.has("labelSelector"))
      .map((query) => query.get("resourceVersion"));

  expect(listsIn(await cluster.later())).toContain(null);
  expect(cluster.troubles).toEqual({});
  expect(listsIn(await cluster.later())).toEqual(Array(3).fill(expect.stringMatching(/^\d{1,3}$/)));
});

test("rotate-tokens replaces every bootstrap token, and restarts no API server or webhook for it", async () => {
  const cluster = await up({ cp: 2 });
  const held = () => cluster.hostsOf("cp").map(({ disk }) => disk.read("/root/cdk/auth-webhook/bootstrap-token"));
  const signIn = (tokens) =>
    cluster
      .unitsOf("cp")
      .map((unit, n) =>
        cluster.daemons.whoAmI(cluster.model.host(unit), { ...cluster.kubeconfig(unit), token: tokens[n] }),
      );
  const before = held();
  await act(cluster, cluster.leaderOf("cp"), "rotate-tokens", { unit: "w/0" });
  await allActive(cluster);
  expect(held()).toEqual(before);

  await act(cluster, cluster.leaderOf("cp"), "rotate-tokens");
  const hooks = await allActive(cluster);
  expect([signIn(before), signIn(held())]).toEqual([Array(2).fill(undefined), ["juju:charm:cp/0", "juju:charm:cp/1"]]);
  expect(hooks.flatMap(({ restarts }) => restarts).join()).not.toMatch(/apiserver|webhook/);
});
