import { expect, test } from "vitest";
import { defineCharm } from "../../src/juju/index.ts";
import { DAY_MS, HOUR_MS } from "../../src/machine/time.ts";
import { CHARMS, Cluster } from "../../src/partners/cluster.ts";
import { splitBundle, verifyPair } from "../../src/pki/certificate.ts";
import { createAuthority } from "../../src/pki/issuer.ts";
import { FakeHost } from "../../src/testing/index.ts";
import { holdingsOf } from "../support/world/certificates.ts";
import { otherAuthority, otherCa } from "../support/world/other-ca.ts";
import { act, allActive, expectJoined, up } from "./support.ts";

const APPS = ["cp", "lb", "w"];

const holdings = (cluster) => APPS.flatMap((app) => cluster.unitsOf(app)).flatMap((unit) => holdingsOf(cluster, unit));
const bundles = (cluster) => [...new Set(holdings(cluster).map(({ ca }) => ca))];

/** Whether a root has signed each pair, by its own intermediates alone. */
const signedBy = (cluster, root) => [
  ...new Set(holdings(cluster).map(({ pair }) => !!verifyPair({ ...pair, cert: ownChain(pair.cert) }, root))),
];
const ownChain = (cert) => splitBundle(cert).slice(0, 2).join("");

/** Runs the hooks one by one. After each that writes a certificate, every unit accepts every other. */
async function settleInHarmony(cluster) {
  for (let hook = await cluster.model.step(); hook; hook = await cluster.model.step()) {
    if (!hook.writes.some((path) => path.endsWith(".crt"))) continue;
    const pairs = holdings(cluster).map(({ pair }) => ({ ...pair, cert: ownChain(pair.cert) }));
    for (const ca of bundles(cluster)) expect(pairs.filter((pair) => !verifyPair(pair, ca))).toEqual([]);
    expect(cluster.whoIs("w/0")).toBeDefined();
  }
}

async function deployOther(cluster, name) {
  const authority = await otherAuthority(new FakeHost({ clock: cluster.model.clock }), name);
  cluster.model.deploy(otherCa(authority), { name });
  return authority.root;
}

async function forEachApp(cluster, apps, change) {
  for (const app of apps) {
    change(`${app}:certificates`);
    await settleInHarmony(cluster);
  }
}

test("a cluster moves from easyrsa to another CA, and from that to a third, and is never split", async () => {
  const cluster = await up({ cp: 2, lb: 1 });
  const { model } = cluster;
  const [[old], second] = [bundles(cluster), await deployOther(cluster, "second")];

  await forEachApp(cluster, ["cp", "lb"], (endpoint) => model.integrate(endpoint, "second"));
  expect(cluster.statusOf("ca/0")).toMatch(/^waiting: Handing over to another CA: waiting for w\/0 to be related/);
  expect(signedBy(cluster, old)).toEqual([true]);
  await forEachApp(cluster, ["w"], (endpoint) => model.integrate(endpoint, "second"));
  expect([bundles(cluster), signedBy(cluster, second), cluster.statusOf("ca/0"), cluster.statusOf("w/0")]).toEqual([
    [old + second],
    [true],
    "active: The cluster has moved to another CA: remove this one's relations",
    "active: Ready. Uses certificates from second, and also trusts ca",
  ]);

  await forEachApp(cluster, APPS, (endpoint) => model.removeRelation(endpoint, "ca:client"));
  expect([bundles(cluster), cluster.troubles]).toEqual([[second], {}]);
  // As a pod does that started before the move.
  expect(holdings(cluster).filter(({ pair }) => !verifyPair(pair, old))).toEqual([]);

  // No CA leads this move, so the relations do.
  const third = await deployOther(cluster, "third");
  await forEachApp(cluster, APPS, (endpoint) => model.integrate(endpoint, "third"));
  expect([bundles(cluster), signedBy(cluster, second)]).toEqual([[second + third], [true]]);
  await forEachApp(cluster, APPS, (endpoint) => model.removeRelation(endpoint, "second"));
  expect([bundles(cluster), signedBy(cluster, third)]).toEqual([[second + third], [true]]);
  await cluster.later(HOUR_MS);
  expect([bundles(cluster), cluster.troubles]).toEqual([[third], {}]);
  expectJoined(cluster, "w/0");
});

test("a move that is called off leaves the cluster on easyrsa", async () => {
  const cluster = await up({ lb: 1 });
  const [old] = bundles(cluster);
  await deployOther(cluster, "second");
  await forEachApp(cluster, APPS, (endpoint) => cluster.model.integrate(endpoint, "second"));
  expect((await cluster.model.run("ca/0", "rotate-ca")).message).toContain("The cluster is moving to another CA");
  await forEachApp(cluster, APPS, (endpoint) => cluster.model.removeRelation(endpoint, "second"));
  await cluster.later(HOUR_MS);
  expect([bundles(cluster), cluster.statusOf("ca/0")]).toEqual([[old], "active: Certificate Authority connected."]);
});

test("a cluster leaves a CA that has stopped answering, with its renewals pending", async () => {
  const cluster = await up({ lb: 1 });
  const [[old], second] = [bundles(cluster), await deployOther(cluster, "second")];
  cluster.model.powerOff(cluster.machineOf("ca/0"));
  await cluster.later(250 * DAY_MS);
  await forEachApp(cluster, APPS, (endpoint) => cluster.model.integrate(endpoint, "second"));
  expect([bundles(cluster), cluster.statusOf("w/0")]).toEqual([
    [old + second],
    "waiting: Waiting for certificates from ca",
  ]);
  await forEachApp(cluster, APPS, (endpoint) => cluster.model.removeRelation(endpoint, "ca:client"));
  expect([signedBy(cluster, second), cluster.troubles]).toEqual([[true], {}]);
});

test("at finish-migration every unit makes its own key, and no key that was sent works afterwards", async () => {
  const cluster = new Cluster({ cni: false, lb: 1, w: 2 });
  const { model } = cluster;
  const root = await createAuthority(new FakeHost({ clock: model.clock }), "Python");
  const { definition } = CHARMS.ca;
  const leaveSettings = ({ model }) =>
    model.app.leaderSettings.update({ certificate_authority: root.cert, certificate_authority_key: root.key });
  model.refresh("ca", defineCharm({ ...definition, steps: [leaveSettings, ...definition.steps] }));
  await allActive(cluster);
  model.refresh("ca", CHARMS.ca);
  await allActive(cluster);
  const published = () => JSON.stringify(model.view.relations("ca:client"));
  const sent = holdings(cluster).map(({ pair }) => pair);
  expect(sent.filter(({ key }) => !published().includes(key.split("\n")[2]))).toEqual([]);

  await act(cluster, "ca/0", "finish-migration");
  await settleInHarmony(cluster);
  expect([cluster.statusOf("ca/0"), cluster.troubles]).toEqual(["active: Certificate Authority connected.", {}]);
  expect(sent.filter((pair) => bundles(cluster).some((ca) => verifyPair(pair, ca)))).toEqual([]);
  expect(published()).not.toContain("PRIVATE KEY");
  expect(model.view.secrets().filter(({ label }) => label?.startsWith("issued:"))).toEqual([]);
});

test.each(["renew-certificates", "rotate-ca"])(
  "%s has every unit make a new key, which never leaves it",
  async (action) => {
    const cluster = await up({ lb: 1 });
    const keys = () => holdings(cluster).map(({ pair }) => pair.key);
    const before = keys();
    await act(cluster, "ca/0", action);
    await settleInHarmony(cluster);
    expect([keys().filter((key) => before.includes(key)), cluster.troubles]).toEqual([[], {}]);
    const inJuju = JSON.stringify([cluster.model.view.relations(), cluster.model.view.secrets()]);
    expect([...before, ...keys()].filter((key) => inJuju.includes(key.split("\n")[2]))).toEqual([]);
  },
);

test("a worker on the balancer's machine, and one in another model, get their certificates", async () => {
  const cluster = await up({ lb: 1, w: 0 });
  cluster.model.configure(cluster.addWorkers("beside", { to: [cluster.machineOf("lb/0")] }), { ingress: false });
  cluster.addWorkers("w", { model: "far" });
  await allActive(cluster);
  expectJoined(cluster, "beside/0");
});
