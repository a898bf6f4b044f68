import { beforeAll, describe, expect, test } from "vitest";
import { s3Integrator } from "../../lab/charms/s3-integrator/charm.ts";
import { etcd } from "../../src/charms/etcd/charm.ts";
import { defineCharm, endpoint } from "../../src/juju/index.ts";
import { Cluster } from "../../src/partners/cluster.ts";
import { calico } from "../../src/partners/subordinates.ts";
import { consult, runMend } from "../support/mend.ts";
import { FakeBucket } from "../support/world/bucket.ts";
import { offerTo, portsOpenTo, settleServing } from "../support/world/etcd-clients.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { act, allActive } from "./support.ts";

const OWN = "network-etcd";
const requires = { ...calico.definition.requires, etcd: endpoint({ interface: "etcd" }) };

/** A cluster whose pod network is related to `provider`. */
async function deploy(provider, shape = {}) {
  const cluster = new Cluster(shape);
  cluster.model.refresh("calico", defineCharm({ ...calico.definition, requires }));
  if (provider === OWN) addOwnEtcd(cluster);
  cluster.model.integrate("calico:etcd", `${provider}:db`);
  await allActive(cluster);
  return cluster;
}

function addOwnEtcd(cluster) {
  const to = cluster.unitsOf("cp").map((unit) => cluster.machineOf(unit));
  cluster.model.deploy(etcd, { name: OWN, units: to.length, to });
  cluster.model.integrate("etcd:pod-network", `${OWN}:db`);
}

const storeOf = (cluster, app) =>
  cluster.daemons.network.dial(cluster.hostsOf(app)[0], { address: "127.0.0.1", port: 2379 }).cluster;
const move = async (cluster) => (await cluster.model.run(cluster.leaderOf("etcd"), "move-pod-network")).message;
const adviceOf = async (cluster) => (await consult(cluster, cluster.leaderOf("etcd")))["pod-network"];

/** Has a node write through whichever of its offers works, after each hook. Resolves to what was acknowledged. */
async function settleWriting(cluster) {
  const [offers, written] = [new Map(), {}];
  const [host] = cluster.hostsOf("w");
  do {
    const { unitData } = cluster.bags("calico:etcd").etcd;
    for (const data of Object.values(unitData))
      offers.set(data.connection_string + data.client_ca + data.client_cert, data);
    const stores = new Set();
    for (const { connection_string, client_ca: ca, client_cert: cert, client_key } of offers.values()) {
      for (const server of connection_string.split(",")) {
        const key = `/calico/ipam/${Object.keys(written).length}`;
        const request = {
          method: "POST",
          url: `${server}/v3/kv/put`,
          body: JSON.stringify({ key: btoa(key), value: btoa(key) }),
        };
        const response = cluster.daemons.network.attempt(host, { ...request, tls: { ca, cert, key: client_key } });
        if (response?.status !== 200) continue;
        written[key] = key;
        stores.add(JSON.parse(response.body).header.cluster_id);
      }
    }
    expect(stores.size).toBeLessThan(2);
  } while (await cluster.model.step());
  return written;
}

describe("a pod network that shares Kubernetes' etcd", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await deploy("etcd", { etcd: 3, cp: 2 });
  });

  test("is named in the status, and is not moved until there is an unused etcd for it", async () => {
    expect(cluster.statusOf(cluster.leaderOf("etcd"))).toBe(
      "active: Healthy. calico shares this etcd, so every node can read Kubernetes' keys: juju run etcd/leader move-pod-network",
    );
    expect((await adviceOf(cluster)).code).toBe("network-shares-etcd");
    expect(await move(cluster)).toMatch(/^Give it an etcd first: .* etcd:pod-network network-etcd:db$/);

    const timers = () =>
      cluster.hostsOf("cp").map((host) => host.effects.filter(({ argv }) => `${argv}`.includes("refresh.timer=")));
    const before = timers();
    addOwnEtcd(cluster);
    await allActive(cluster);
    expect([timers(), before[0].length]).toEqual([before, 1]);
    storeOf(cluster, OWN).keys["/calico/other"] = "1";
    expect(await move(cluster)).toMatch("network-etcd has keys under /calico/");
    storeOf(cluster, OWN).keys = {};
  });

  test("loses no write in its move, never has two etcds, and is then shut out", async () => {
    const flannels = { "/coreos.com/network/config": "\xff\x00" };
    Object.assign(storeOf(cluster, "etcd").keys, flannels, { "/calico0": "another's" });
    const { pair } = offerTo(cluster, "calico");
    expect(await move(cluster)).toBe("");
    const written = await settleWriting(cluster);

    expect(Object.keys(written).length).toBeGreaterThan(100);
    expect([storeOf(cluster, OWN).keys, cluster.troubles]).toEqual([{ ...flannels, ...written }, {}]);
    const now = offerTo(cluster, "calico").pair;
    expect([pair, now].map((each) => portsOpenTo(cluster, each))).toEqual([[], []]);
    expect([portsOpenTo(cluster, now, OWN), await move(cluster)]).toEqual([
      [2379],
      expect.stringMatching("has been made"),
    ]);
  });

  test("is then related to its own etcd, as the status asks, whose rotation waits for it alone", async () => {
    await runMend(cluster, (await adviceOf(cluster)).mend);
    await allActive(cluster);
    expect([await adviceOf(cluster), portsOpenTo(cluster, offerTo(cluster, "calico").pair, OWN)]).toEqual([
      undefined,
      [2379],
    ]);

    await act(cluster, cluster.leaderOf(OWN), "rotate-ca");
    await cluster.settle();
    expect(cluster.statusOf(cluster.leaderOf(OWN))).toMatch("waiting for calico to run on a new pair");
  });
});

test("a move in a rotation that waits for the pod network also ends the pair that it got in that", async () => {
  const cluster = await deploy("etcd");
  addOwnEtcd(cluster);
  await act(cluster, "etcd/0", "rotate-ca");
  await cluster.settle();
  const { pair } = offerTo(cluster, "calico");
  expect(await move(cluster)).toBe("");
  await settleServing(cluster);
  expect([cluster.troubles, portsOpenTo(cluster, pair)]).toEqual([{}, []]);
  expect(portsOpenTo(cluster, offerTo(cluster, "calico").pair, OWN)).toEqual([2379]);
});

describe("a pod network with an etcd of its own", () => {
  test("has its backups in the same bucket under the same key, and each etcd restores only its own", async () => {
    const [cluster, bucket] = [await deploy(OWN), new FakeBucket()];
    const { model } = cluster;
    expect([await adviceOf(cluster), portsOpenTo(cluster, offerTo(cluster, "calico").pair)]).toEqual([undefined, []]);
    storeOf(cluster, OWN).keys["/calico/pool"] = "1";
    model.deploy(s3Integrator, { config: FakeBucket.config });
    const names = {};
    for (const app of ["etcd", OWN]) {
      bucket.attach(addEtcdTools(model.host(`${app}/0`), cluster.daemons));
      model.integrate(`${app}:s3-credentials`, "s3-integrator");
      await allActive(cluster);
      names[app] = (await act(cluster, `${app}/0`, "create-backup")).name;
    }

    const { key } = await act(cluster, "cp/0", "get-recovery-key");
    const restore = (app, from) => model.run(`${app}/0`, "restore", { from, "recovery-key": key });
    expect((await restore(OWN, names.etcd)).message).toMatch("This snapshot is Kubernetes'");
    storeOf(cluster, OWN).keys = {};
    for (const app of ["etcd", OWN]) {
      expect((await restore(app, "latest")).results.result).toMatch(`Restored ${names[app]}`);
      await allActive(cluster);
    }
    expect(storeOf(cluster, OWN).keys).toEqual({ "/calico/pool": "1" });
  });

  test("is held if it is removed alone, and goes with the whole deployment", async () => {
    const cluster = await deploy(OWN);
    storeOf(cluster, OWN).keys["/calico/pool"] = "1";
    cluster.model.removeApplication(OWN);
    await cluster.settle({ allowErrors: true });
    expect(cluster.unitsOf(OWN)).toEqual([`${OWN}/0`]);
    for (const { id } of cluster.model.view.applications()) cluster.model.removeApplication(id);
    await cluster.settle({ retries: 1 });
    expect(cluster.model.view.units()).toEqual([]);
  });
});
