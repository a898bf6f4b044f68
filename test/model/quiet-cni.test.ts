import { beforeAll, describe, expect, test } from "vitest";
import { defineCharm } from "../../src/juju/index.ts";
import { CHARMS } from "../../src/partners/cluster.ts";
import { act, allActive, up } from "./support.ts";

describe("the network plugin, which may restart all its pods at any change on cni, sees none", () => {
  let cluster;
  const toldToPlugin = (hooks) =>
    hooks.filter(({ unit, hook }) => unit.startsWith("calico/") && hook === "cni-relation-changed");
  const kubeconfigs = () => ["cp/0", "w/0"].map((unit) => cluster.kubeconfig(unit, "client"));

  beforeAll(async () => {
    cluster = await up({ cni: true });
  });

  test.each([
    ["cp", "rotate-tokens", { admin: true }],
    ["ca", "rotate-ca", {}],
  ])("when %s runs %s", async (app, action, params) => {
    const before = kubeconfigs();
    await act(cluster, cluster.leaderOf(app), action, params);
    const hooks = await allActive(cluster);
    for (const [index, kubeconfig] of kubeconfigs().entries()) expect(kubeconfig).not.toEqual(before[index]);
    expect(toldToPlugin(hooks).map(({ unit }) => unit)).toEqual([]);
  });

  test.each(["cp", "w"])("when %s is refreshed from a charm that published a digest", async (app) => {
    const digest = "ab".repeat(32);
    async function publishDigest({ model }) {
      for (const { ownUnit } of await model.relations("cni")) ownUnit.update({ "kubeconfig-hash": digest });
    }
    cluster.model.refresh(app, defineCharm({ ...CHARMS[app].definition, steps: [publishDigest] }));
    expect(toldToPlugin(await cluster.settle())).toHaveLength(1);

    cluster.model.refresh(app, CHARMS[app]);
    expect(toldToPlugin(await allActive(cluster)).map(({ unit }) => unit)).toEqual([]);
  });
});
