import { describe, expect, test } from "vitest";
import * as etcd from "../../src/interfaces/etcd.ts";
import { defineCharm, endpoint, option, waiting } from "../../src/juju/index.ts";
import { DAY_MS } from "../../src/machine/time.ts";
import { splitBundle, verifyPair } from "../../src/pki/certificate.ts";
import { holdingsOf } from "../support/world/certificates.ts";
import { act, allActive, up } from "./support.ts";

const charm = (name, definition) => defineCharm({ name, summary: name, description: name, steps: [], ...definition });

/** Like Calico, it says nothing to etcd, and its pods take up a new pair in their own time. */
const silent = (name, wire) => charm(name, { requires: { etcd: endpoint({ interface: wire }) } });

const confirming = charm("client", {
  options: { restarted: option.boolean({ description: "Whether its daemon keeps up.", default: true }) },
  requires: { etcd: etcd.requirer },
  steps: [
    ({ options, relations }) =>
      relations.etcd.confirm(async () => {
        if (!options.restarted) throw waiting("Restarting");
      }),
  ],
});

async function clusterWith(client, endpoint = "db", shape = {}) {
  const cluster = await up({ w: 0, ...shape });
  const app = cluster.model.deploy(client, { units: 2 });
  cluster.integrate(`${app}:etcd`, `etcd:${endpoint}`);
  await cluster.settle();
  const [{ client_cert: cert, client_key: key }] = Object.values(cluster.bags(`${app}:etcd`).etcd.unitData);
  const takesOldPair = () =>
    cluster.unitsOf("etcd").map((unit) => !!verifyPair({ cert, key }, holdingsOf(cluster, unit)[0].ca));
  return { cluster, takesOldPair };
}

describe("a rotation of the CA keeps the old root while a client of etcd may hold the old pair", () => {
  test.each([
    ["db", "etcd"],
    ["proxy", "etcd-proxy"],
  ])("one on %s that cannot confirm holds it until the operator goes on", async (endpoint, wire) => {
    const { cluster, takesOldPair } = await clusterWith(silent("calico-like", wire), endpoint, { etcd: 2 });
    const [, next] = splitBundle((await act(cluster, "ca/0", "rotate-ca")).ca);
    await cluster.settle();
    await cluster.later(30 * DAY_MS);
    expect(takesOldPair()).toEqual([true, true]);
    expect(cluster.troubles).toEqual({
      "ca/0":
        "waiting: Rotating the CA: waiting for etcd's client calico-like to run on the new certificates " +
        "(once its pods and daemons have restarted, rotate-ca force=true)",
    });
    const offers = Object.values(cluster.bags("calico-like:etcd").etcd.unitData);
    for (const { client_cert: cert, client_key: key } of offers) expect(verifyPair({ cert, key }, next)).toBeDefined();

    const results = await act(cluster, "ca/0", "rotate-ca", { force: true });
    expect(results).toMatchObject({ stage: "done", skipped: "calico-like" });
    await allActive(cluster);
    expect(takesOldPair()).toEqual([false, false]);
  });

  test("it is named before a unit that is off, which force would pass over along with it", async () => {
    const { cluster } = await clusterWith(silent("calico-like", "etcd"), "db", { w: 1 });
    await act(cluster, "ca/0", "rotate-ca", { "stop-after": "trust" });
    await allActive(cluster);
    cluster.model.powerOff(cluster.machineOf("w/0"));
    await act(cluster, "ca/0", "rotate-ca");
    await cluster.settle();
    expect(cluster.statusOf("ca/0")).toMatch(/waiting for etcd's client calico-like, w\/0 to run .*once its pods/);
  });

  test("one that can confirm holds it only until it runs on the new pair", async () => {
    const { cluster, takesOldPair } = await clusterWith(confirming);
    await act(cluster, "ca/0", "rotate-ca", { "stop-after": "trust" });
    await allActive(cluster);
    cluster.model.configure("client", { restarted: false });
    await act(cluster, "ca/0", "rotate-ca");
    await cluster.settle();
    expect([takesOldPair(), cluster.statusOf("ca/0")]).toEqual([
      [true],
      expect.stringContaining("etcd's client client "),
    ]);

    cluster.model.configure("client", { restarted: true });
    await allActive(cluster);
    expect([takesOldPair(), cluster.statusOf("ca/0")]).toEqual([[false], "active: Certificate Authority connected."]);
  });
});
