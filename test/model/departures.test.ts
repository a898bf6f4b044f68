import { describe, expect, test } from "vitest";
import { NODES, SECRETS } from "../../src/partners/objects.ts";
import { accepted, act, allActive, expectJoined, followerOf, HOUR, kubeconfigsOf, tokensOf, up } from "./support.ts";

describe("removing a worker always ends", () => {
  let cluster;
  async function remove(unit) {
    cluster.model.removeUnit(unit);
    await cluster.settle();
    expect(cluster.unitsOf("w")).not.toContain(unit);
    expect(cluster.kubeconfig(unit)).toBeUndefined();
  }

  test("normally, and its Node goes too", async () => {
    cluster = await up({ w: 3 });
    await remove("w/0");
    expect(cluster.nodeNames).toEqual(["cp/0", "w/1", "w/2"].map((unit) => cluster.nodeNameOf(unit)).sort());
  });

  test("with its Node gone", async () => {
    expect(cluster.daemons.objects.delete(`/api/v1/nodes/${cluster.nodeNameOf("w/1")}`)).toBe(true);
    await remove("w/1");
    expect(tokensOf(cluster, "w/1")).toEqual([]);
  });

  test("with the control plane gone", async () => {
    await act(cluster, cluster.leaderOf("cp"), "get-recovery-key");
    cluster.model.removeApplication("cp");
    await cluster.settle();
    expect(cluster.statusOf("w/2")).toMatch(/^blocked: Missing kube-control relation/);
    await remove("w/2");
  });
});

test("a leaver's Node goes even if its kubelet's token is deleted by hand, and no other cordoned Node does", async () => {
  const cluster = await up();
  const { model, daemons } = cluster;
  cluster.addWorkers("spare");
  await allActive(cluster);
  const leaving = cluster.nodeNameOf("spare/0");
  daemons.objects.get(`${NODES}/${cluster.nodeNameOf("w/0")}`).spec.unschedulable = true;

  model.removeApplication("spare");
  while (await model.step("spare/0"));
  expect(daemons.objects.get(`${NODES}/${leaving}`).spec.unschedulable).toBe(true);
  const { name } = daemons.tokens.find(({ user }) => user === `system:node:${leaving}`);
  daemons.objects.delete(`${SECRETS}/${name}`);
  // Otherwise the leader issues another, in a hook that still shows the unit.
  daemons.api.isDown = true;
  await cluster.settle();
  daemons.api.isDown = false;
  await cluster.later(HOUR);
  await cluster.later(2 * HOUR);
  expect(cluster.nodeNames).toEqual(["cp/0", "w/0"].map((unit) => cluster.nodeNameOf(unit)).sort());
});

describe("the tokens of whoever leaves are refused, and nobody else's", () => {
  let cluster;
  async function expectRevoked(owner, leave) {
    const others = cluster.daemons.tokens.filter((token) => token.owner !== owner);
    const kubeconfigs = kubeconfigsOf(cluster, owner).slice(0, 2);
    expect(accepted(cluster, kubeconfigs)).toEqual([true, true]);
    await leave();
    await allActive(cluster);

    expect(accepted(cluster, kubeconfigs)).toEqual([false, false]);
    expect(cluster.daemons.tokens).toEqual(others);
    expect(cluster.model.view.secrets().filter(({ label }) => label?.endsWith(`:${owner}`))).toEqual([]);
    expectJoined(cluster, "w/0");
  }

  test("a worker", async () => {
    cluster = await up({ cp: 2, w: 3 });
    await expectRevoked("w/1", () => cluster.model.removeUnit("w/1"));
  });

  test("a worker, during a change of leader", async () => {
    const [old, next] = [cluster.leaderOf("cp"), followerOf(cluster, "cp")];
    await expectRevoked("w/2", async () => {
      cluster.model.removeUnit("w/2");
      // The heir sees the departure as a follower, and the old leader only once it is deposed.
      while (await cluster.model.step(next));
      cluster.model.setLeader(next);
      expect(await cluster.model.step(old)).toBeDefined();
    });
  });

  test("the control plane's leader", async () => {
    const leader = cluster.leaderOf("cp");
    await expectRevoked(leader, () => cluster.model.removeUnit(leader));
    expect(cluster.nodeNames).not.toContain(cluster.nodeNameOf(leader));
  });

  test("a whole application, once the grace period is over at the latest", async () => {
    cluster.addWorkers("spare");
    await allActive(cluster);
    await expectRevoked("spare/0", async () => {
      cluster.model.removeApplication("spare");
      await cluster.settle();
      await cluster.later(HOUR);
    });
  });

  test("not a worker whose relation is remade within the grace period", async () => {
    const before = kubeconfigsOf(cluster, "w/0");
    cluster.model.removeRelation("w:kube-control", "cp:kube-control");
    await cluster.settle();
    await cluster.later(HOUR / 2);
    expectJoined(cluster, "w/0");

    cluster.model.integrate("w:kube-control", "cp:kube-control");
    await allActive(cluster);
    await cluster.later(2 * HOUR);
    expect(kubeconfigsOf(cluster, "w/0")).toEqual(before);
    expectJoined(cluster, "w/0");
  });
});
