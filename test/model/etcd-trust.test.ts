import { beforeAll, describe, expect, test } from "vitest";
import { etcd as charm } from "../../src/charms/etcd/charm.ts";
import { keepAuthority } from "../../src/charms/etcd/trust/rotation.ts";
import { defineCharm } from "../../src/juju/index.ts";
import { DAY_MS } from "../../src/machine/time.ts";
import { Cluster } from "../../src/partners/cluster.ts";
import { splitBundle, verifyPair } from "../../src/pki/certificate.ts";
import { lifetimeOf } from "../../src/pki/lifetime.ts";
import { consult } from "../support/mend.ts";
import { etcdHoldingsOf, holdingsOf } from "../support/world/certificates.ts";
import { offerTo, portsOpenTo, settleServing, silentClient } from "../support/world/etcd-clients.ts";
import { pythonEtcd } from "../support/world/etcd-python.ts";
import { EtcdModel, restartedIn } from "./etcd-support.ts";
import { act, allActive, restartsIn, up } from "./support.ts";

const rotate = (cluster, params = {}) => act(cluster, cluster.leaderOf("etcd"), "rotate-ca", params);
const refusalOf = async ({ model }, params = {}) =>
  (await model.run(model.view.application("etcd").leader, "rotate-ca", params)).message;
const leaderStatus = (cluster) => cluster.statusOf(cluster.leaderOf("etcd"));

async function addClient(cluster, name, endpoint = "db") {
  cluster.model.deploy(silentClient(name, endpoint === "db" ? "etcd" : "etcd-proxy"), { units: 2 });
  cluster.integrate(`${name}:etcd`, `etcd:${endpoint}`);
  await allActive(cluster);
}

describe("a new cluster", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await up({ etcd: 3, cp: 2, lb: 1 });
    await addClient(cluster, "network");
    await addClient(cluster, "proxy", "proxy");
  });
  const holdings = () => ["etcd/0", "etcd/1", "etcd/2", "cp/0"].flatMap((unit) => etcdHoldingsOf(cluster, unit));

  test("takes no pair of a worker or a balancer, and no client's on the peer port", () => {
    for (const { pair } of ["w/0", "lb/0"].flatMap((unit) => holdingsOf(cluster, unit)))
      expect(portsOpenTo(cluster, pair)).toEqual([]);
    const pairs = ["cp", "network", "proxy"].map((app) => offerTo(cluster, app).pair);
    expect(pairs.map((pair) => portsOpenTo(cluster, pair))).toEqual([[2379], [2379], [2379]]);
    expect(new Set(pairs.map(({ key }) => key)).size).toBe(3);
    expect(portsOpenTo(cluster, etcdHoldingsOf(cluster, "etcd/0")[2].pair)).toEqual([2380]);
  });

  test("keeps the roots' keys on no disk", () => {
    const { content } = cluster.model.view.secrets().find(({ label }) => label === "etcd-authority");
    const lines = Object.values(JSON.parse(content.authority).roots).map(({ key }) => key.split("\n")[2]);
    for (const host of cluster.hostsOf("etcd"))
      for (const line of lines) expect(Object.values(host.disk.snapshot("/")).join()).not.toContain(line);
  });

  test("renews its pairs of a year with no restart, also after it was off past their end", async () => {
    const certificates = () => [...holdings(), offerTo(cluster, "network")].map(({ ca, pair }) => verifyPair(pair, ca));
    const daysLeft = () =>
      certificates().map(({ notAfter }) => Math.round((notAfter - cluster.model.clock.now()) / DAY_MS));
    expect(new Set(certificates().map(lifetimeOf))).toEqual(new Set([365 * DAY_MS]));
    for (const days of [250, 400]) {
      const restarts = restartsIn(await cluster.later(days * DAY_MS)).filter((each) => /etcd|apiserver/.test(each));
      expect([new Set(daysLeft()), restarts, cluster.troubles]).toEqual([new Set([365]), [], {}]);
    }
  });

  test("rotate-ca serves throughout, waits for the clients that cannot confirm, and then takes no earlier pair", async () => {
    const earlier = [...holdings(), offerTo(cluster, "network")].map(({ pair }) => pair);
    expect(await refusalOf(cluster, { force: true })).toMatch("No rotation is waiting");
    expect(await rotate(cluster)).toMatchObject({ stage: "trust" });
    const hooks = await settleServing(cluster, [offerTo(cluster, "network")]);
    expect(leaderStatus(cluster)).toMatch(
      /^waiting: Replacing etcd's CA: waiting for network, proxy to run on a new pair \(once the clients' pods/,
    );
    expect(await refusalOf(cluster)).toMatch("being replaced already");

    const offer = offerTo(cluster, "network");
    // What package-client-credentials gives now has to outlast the rotation.
    const [, packaged] = etcdHoldingsOf(cluster, "etcd/0");
    expect(await rotate(cluster, { force: true })).toMatchObject({ stage: "serve", skipped: "network proxy" });
    hooks.push(...(await settleServing(cluster, [offer, packaged])));
    expect([cluster.troubles, earlier.flatMap((pair) => portsOpenTo(cluster, pair))]).toEqual([{}, []]);
    expect(holdings().map(({ ca }) => splitBundle(ca).length)).toEqual(Array(10).fill(1));
    expect(restartedIn(hooks).filter((unit) => unit === "etcd/0")).toHaveLength(2);
  });

  test("replaces its CA before that expires, and waits 90 days at most for a client", async () => {
    const { ca } = offerTo(cluster, "network");
    await cluster.later(2500 * DAY_MS);
    await cluster.later(89 * DAY_MS);
    expect(offerTo(cluster, "network").ca).toContain(ca);
    await cluster.later(2 * DAY_MS);
    expect([offerTo(cluster, "network").ca.includes(ca), cluster.troubles]).toEqual([false, {}]);
  });
});

test("a rotation waits for a control plane that is off, and outlasts a failed commit and its leader", async () => {
  const cluster = await up({ etcd: 3, cp: 2, w: 0 });
  const { model } = cluster;
  const [old, leader] = [offerTo(cluster, "cp"), cluster.leaderOf("etcd")];
  model.setLeader("cp/0");
  await cluster.settle();
  model.powerOff(cluster.machineOf("cp/1"));
  model.failNextCommit(leader, { keepSecrets: true });
  await model.run(leader, "rotate-ca");
  model.setLeader(cluster.unitsOf("etcd").find((unit) => unit !== leader));
  await cluster.later();
  expect([leaderStatus(cluster), portsOpenTo(cluster, old.pair)]).toEqual([
    expect.stringMatching("for cp to run"),
    [2379],
  ]);

  model.powerOn(cluster.machineOf("cp/1"));
  await cluster.later();
  expect([cluster.troubles, portsOpenTo(cluster, old.pair)]).toEqual([{}, []]);
});

/** As an earlier release leaves it: it has no way back to the Python charm, and no CA of its own. */
async function onClustersCa(shape) {
  const cluster = new Cluster({ cni: false, ...shape });
  cluster.model.refresh("etcd", pythonEtcd(cluster.daemons.etcd));
  cluster.integrate("etcd:certificates", "ca:client");
  await cluster.settle();
  const steps = charm.definition.steps.filter((step) => step !== keepAuthority);
  cluster.model.refresh("etcd", defineCharm({ ...charm.definition, steps }));
  await cluster.settle();
  await act(cluster, cluster.leaderOf("etcd"), "finish-migration");
  return cluster;
}

describe("a cluster on the cluster's CA", () => {
  test("moves to its own as it is refreshed, serving throughout, and says how to end the wait for a client", async () => {
    const cluster = await onClustersCa({ etcd: 3, cp: 2 });
    await addClient(cluster, "network");
    const [{ pair: workers }] = holdingsOf(cluster, "w/0");
    expect(portsOpenTo(cluster, workers)).toEqual([2379, 2380]);

    cluster.model.refresh("etcd", charm);
    await settleServing(cluster, [offerTo(cluster, "network")]);
    expect(leaderStatus(cluster)).toMatch(
      /^active: .* trusted until 2026-04-0\d.* once network has restarted .*force=true/,
    );

    for (const app of ["ca", "etcd", "cp"])
      expect((await consult(cluster, cluster.leaderOf(app))).report).toBe("No fault found");

    // Neither that wait nor the relation holds up the cluster's CA, and a unit joins meanwhile.
    await act(cluster, "ca/0", "rotate-ca");
    cluster.addUnit("etcd");
    await allActive(cluster);
    expect(splitBundle(cluster.kubeconfig("w/0").ca)).toHaveLength(1);

    await rotate(cluster, { force: true });
    await settleServing(cluster, [offerTo(cluster, "network")]);
    cluster.model.removeRelation("etcd:certificates", "ca:client");
    await allActive(cluster);
    for (const pair of [workers, holdingsOf(cluster, "w/0")[0].pair]) expect(portsOpenTo(cluster, pair)).toEqual([]);
  });

  test("stays on it while it may go back to the Python charm, and moves at finish-migration", async () => {
    const etcd = new EtcdModel();
    await etcd.deploy(3, pythonEtcd(etcd.daemons.etcd));
    etcd.model.refresh("etcd", charm);
    await etcd.allActive();
    const [{ pair }] = etcdHoldingsOf(etcd, "etcd/0");
    expect(portsOpenTo(etcd, pair)).toEqual([2379, 2380]);
    expect(await refusalOf(etcd)).toMatch("run finish-migration");

    await act(etcd, etcd.leader, "finish-migration");
    while (await etcd.model.step()) expect(etcd.cluster.hasQuorum).toBe(true);
    await etcd.allActive();
    expect(portsOpenTo(etcd, pair)).toEqual([]);
  });
});
