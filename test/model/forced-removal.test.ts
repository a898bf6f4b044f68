import { describe, expect, test } from "vitest";
import { EtcdModel } from "./etcd-support.ts";
import { allActive, expectJoined, tokensOf, up } from "./support.ts";

const FORCE = { force: true };

describe("etcd", () => {
  const voters = ({ cluster }) => cluster.voters.map(({ name }) => name).sort();

  test("a member whose machine is lost is replaced while its unit still lingers", async () => {
    const etcd = await new EtcdModel().deploy(3);
    const { model } = etcd;
    model.powerOff(model.view.unit("etcd/0").machine);
    model.removeUnit("etcd/0", FORCE);
    model.addUnits("etcd", { to: [etcd.newMachine()] });
    await etcd.allActive();
    expect(voters(etcd)).toEqual(["etcd1", "etcd2", "etcd3"]);
  });

  test("a member that leaves does not count on the vote of one that is about to be forced out", async () => {
    const etcd = await new EtcdModel().deploy(3);
    const { model } = etcd;
    model.setLeader("etcd/2");
    await model.settle();
    model.removeUnit("etcd/0", FORCE);
    model.removeUnit("etcd/1");
    while (await model.step("etcd/1"));
    model.awaitForcedStep();
    model.updateStatus();
    await etcd.allActive({ retries: 3 });
    expect(voters(etcd)).toEqual(["etcd2"]);
  });

  test("a leader whose teardown is cut short at any request or command leaves the others a healthy cluster", async () => {
    const etcd = await new EtcdModel().deploy(3);
    const { model } = etcd;
    let cuts = 0;
    for (let wasCut = true; wasCut; cuts++) {
      const { leader } = etcd;
      let effects = 0;
      wasCut = false;
      model.removeUnit(leader, FORCE);
      model.host(leader).onEffect(({ kind }) => {
        if (wasCut || !["request", "command"].includes(kind) || effects++ < cuts) return;
        wasCut = true;
        model.removeUnit(leader, { force: true, noWait: true });
      });
      while (model.view.hasUnit(leader) && (await model.step(leader)));
      await etcd.allActive();
      expect(voters(etcd)).toHaveLength(2);
      model.addUnits("etcd", { to: [etcd.newMachine()] });
      await etcd.allActive();
    }
    expect(cuts).toBeGreaterThan(5);
  });
});

test("a worker that lingers with its machine lost is replaced, and loses its Node and its tokens", async () => {
  const cluster = await up({ w: 2 });
  const node = cluster.nodeNameOf("w/0");
  cluster.model.powerOff(cluster.machineOf("w/0"));
  cluster.model.removeUnit("w/0", FORCE);
  const heir = cluster.addUnit("w");
  while (await cluster.model.step());
  expect(cluster.model.view.unit("w/0").dying).toBe(true);
  expectJoined(cluster, heir);
  await allActive(cluster);
  expect([cluster.nodeNames.includes(node), tokensOf(cluster, "w/0")]).toEqual([false, []]);
});
