/** A restore of the cluster's own snapshot. The tests of a group share a cluster, and run in order. */
import { beforeAll, describe, expect, test } from "vitest";
import { CHARMS } from "../../src/partners/cluster.ts";
import { NODES } from "../../src/partners/objects.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { addEtcdTools } from "../support/world/etcd-tools.ts";
import { FakePods } from "../support/world/pods.ts";
import { keysOn, SecretStorage } from "../support/world/secret-storage.ts";
import {
  adminToken,
  attach,
  cachedNotes,
  createUser,
  expectRestored,
  onLeader,
  takenBy,
  takeSnapshot,
  upWithTools,
  writeNote,
} from "./restore-support.ts";
import { act, allActive, followerOf, restartsIn } from "./support.ts";

const service = (name) => `snap.${name}.daemon.service`;
const NODE_DAEMONS = ["kubelet", "kube-proxy"].map(service);
const CONTROLLERS = ["kube-controller-manager", "kube-scheduler"].map(service);
const API_SERVER = service("kube-apiserver");

async function runHooksOf(cluster, ...apps) {
  const units = apps.flatMap((app) => (app.includes("/") ? app : cluster.unitsOf(app)));
  for (let isBusy = true; isBusy; ) {
    isBusy = false;
    for (const unit of units) while (await cluster.model.step(unit)) isBusy = true;
  }
}

describe("after a restore", () => {
  let cluster;
  let pods;
  let hooks;
  let departedNode;
  const revoked = {};
  const kept = {};

  beforeAll(async () => {
    cluster = await upWithTools({ cp: 2, w: 2 });
    pods = new FakePods(cluster.daemons);
    cluster.model.configure("w", { labels: "tier=web", taints: "only=web:NoSchedule" });
    await allActive(cluster);
    Object.assign(revoked, { user: await createUser(cluster, "gone"), admin: adminToken(cluster) });
    Object.assign(revoked, { stolen: cluster.kubeconfig("w/0").token, departed: cluster.kubeconfig("w/1").token });
    kept.user = await createUser(cluster, "stays");
    departedNode = cluster.nodeNameOf("w/1");
    pods.add("orphan", departedNode);
    writeNote(cluster, "old");
    await attach(cluster, await takeSnapshot(cluster));

    writeNote(cluster, "new");
    await act(cluster, followerOf(cluster, "cp"), "user-delete", { name: "gone" });
    await onLeader(cluster, "cp", "rotate-tokens", { admin: true });
    cluster.model.removeUnit("w/1");
    cluster.addUnit("w");
    await allActive(cluster);
    cluster.model.setLeader(followerOf(cluster, "cp"));
    await allActive(cluster);
    kept.admin = adminToken(cluster);
    await onLeader(cluster, "etcd", "restore");
  });

  test("a deleted user and a replaced admin token are refused even before any hook has run", () => {
    expect([takenBy(cluster, revoked.user), takenBy(cluster, revoked.admin)].flat()).toEqual(Array(4).fill(false));
  });

  test("every API server serves the restored data, and the Nodes and tokens are those of today's units", async () => {
    const started = cluster.model.clock.now();
    hooks = await cluster.settle();
    await expectRestored(cluster, "old");
    expect(pods.on(departedNode)).toEqual([]);
    // Draining a machine that is gone would last until the deadline.
    expect(cluster.model.clock.now() - started).toBeLessThan(4 * 60_000);
  });

  test("every daemon restarts, and none that reads the API while a stale server is up", () => {
    const restarts = restartsIn(hooks).filter((line) => /snap\.kube|webhook/.test(line));
    const expected = [
      ...cluster.unitsOf("cp").map((unit) => [unit, [API_SERVER, "cdk.master.auth-webhook.service", ...CONTROLLERS]]),
      ...[...cluster.unitsOf("cp"), ...cluster.unitsOf("w")].map((unit) => [unit, NODE_DAEMONS]),
    ].flatMap(([unit, names]) => names.map((name) => `${unit} ${name}`));
    expect(new Set(restarts)).toEqual(new Set(expected));
    expect(restarts.filter((line) => line.includes(API_SERVER))).toHaveLength(2);
    const stops = hooks.flatMap(({ unit, commands }, at) =>
      `${commands}`.includes(`stop,${API_SERVER}`) ? [[unit, at]] : [],
    );
    const firstReader = hooks.findIndex(({ restarts }) => restarts.some((name) => NODE_DAEMONS.includes(name)));
    expect(new Set(stops.flatMap(([unit, at]) => (at <= firstReader ? unit : [])))).toEqual(
      new Set(cluster.unitsOf("cp")),
    );
  });

  test("revoked tokens stay revoked, and the others go on working", () => {
    const stored = cluster.daemons.tokens.map(({ value }) => value);
    for (const token of Object.values(revoked))
      expect([takenBy(cluster, token), stored.includes(token)]).toEqual([[false, false], false]);
    for (const token of Object.values(kept)) expect(takenBy(cluster, token)).toEqual([true, true]);
    expect(adminToken(cluster)).toBe(kept.admin);
  });

  test("a Node that is newer than the snapshot has its labels and taints", () => {
    const { metadata, spec } = cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf("w/2")}`);
    expect([metadata.labels.tier, spec.taints.map(({ key }) => key)]).toEqual(["web", ["only"]]);
  });

  test("later hooks and a new unit restart nothing more", async () => {
    const tokens = cluster.daemons.tokens;
    expect([restartsIn(await cluster.later()), cluster.daemons.tokens]).toEqual([[], tokens]);
    const unit = cluster.addUnit("cp");
    const restarts = restartsIn(await allActive(cluster));
    expect(restarts.filter((line) => !line.startsWith(unit) && /apiserver|kubelet/.test(line))).toEqual([]);
  });

  test("a hook that meets the restored data before the news keeps the admin token", async () => {
    const leader = cluster.leaderOf("etcd");
    const host = cluster.model.host(leader);
    const before = cluster.daemons.objects;
    const stop = host.onEffect(() => cluster.daemons.objects !== before && host.kill());
    expect((await cluster.model.run(leader, "restore")).status).toBe("failed");
    stop();
    for (const unit of cluster.unitsOf("cp")) cluster.model.fire(unit, "update-status");
    await runHooksOf(cluster, "cp");
    expect(adminToken(cluster)).toBe(kept.admin);

    cluster.model.fire(leader, "update-status");
    await expectRestored(cluster, "old");
    for (const token of Object.values(revoked)) expect(takenBy(cluster, token)).not.toContain(true);
    expect(adminToken(cluster)).toBe(kept.admin);
  });

  test("the leader waits for a stale API server, but not for one that is off", async () => {
    const leader = cluster.leaderOf("cp");
    const [slow, off] = cluster.unitsOf("cp").filter((unit) => unit !== leader);
    cluster.model.powerOff(cluster.machineOf(off));
    writeNote(cluster, "new");
    await onLeader(cluster, "etcd", "restore");
    await runHooksOf(cluster, "etcd", leader);
    expect(cluster.statusOf(leader)).toMatch(`waiting: Waiting for ${slow} to restart its API server`);

    await allActive(cluster);
    expect(cachedNotes(cluster)).toEqual(["old", "old"]);
    cluster.model.powerOn(cluster.machineOf(off));
    await expectRestored(cluster, "old");
    expect(takenBy(cluster, revoked.user)).toEqual([false, false, false]);
  });

  test("the snapshot that it took first undoes it", async () => {
    writeNote(cluster, "newest");
    const { undo } = await onLeader(cluster, "etcd", "restore");
    await expectRestored(cluster, "old");
    cluster.model.clock.advance(1000);
    await onLeader(cluster, "etcd", "restore", { from: undo.split("from=")[1] });
    await expectRestored(cluster, "newest");
  });
});

test("recover-quorum on a follower restarts every daemon too", async () => {
  const cluster = await upWithTools({ etcd: 2 });
  writeNote(cluster, "last");
  const [lost, survivor] = [cluster.leaderOf("etcd"), followerOf(cluster, "etcd")];
  cluster.model.powerOff(cluster.machineOf(lost));
  await act(cluster, survivor, "recover-quorum", { confirm: true });
  cluster.model.removeUnit(lost, { force: true, noWait: true });
  const restarts = restartsIn(await cluster.settle());
  await expectRestored(cluster, "last");
  const expected = [...CONTROLLERS.map((name) => `cp/0 ${name}`), ...NODE_DAEMONS.map((name) => `w/0 ${name}`)];
  expect(restarts).toEqual(expect.arrayContaining(expected));
});

describe("a control plane that outlives its etcd", () => {
  async function withNewEtcd(shape) {
    const cluster = await upWithTools(shape);
    writeNote(cluster, "old");
    const archive = await takeSnapshot(cluster);
    cluster.model.removeApplication("etcd", { force: true, noWait: true });
    await cluster.settle();
    cluster.model.deploy(CHARMS.etcd, { name: "etcd", units: 1, to: [cluster.newMachine()] });
    addEtcdTools(cluster.hostsOf("etcd")[0], cluster.daemons);
    await attach(cluster, archive);
    return cluster;
  }

  test("goes on with a new one that was restored first", async () => {
    const cluster = await withNewEtcd();
    await onLeader(cluster, "etcd", "restore");
    cluster.model.integrate("cp:etcd", "etcd:db");
    await expectRestored(cluster, "old");
  });

  test("starts no API server on an empty one, and goes on once that is restored", async () => {
    const cluster = await withNewEtcd({ cp: 2 });
    const etcdServers = () => cluster.hostsOf("cp").map((host) => readFlags(host, "kube-apiserver")["etcd-servers"]);
    const before = etcdServers();
    cluster.model.integrate("cp:etcd", "etcd:db");
    await cluster.settle();
    await cluster.later();
    expect(etcdServers()).toEqual(before);
    for (const unit of cluster.unitsOf("cp")) expect(cluster.statusOf(unit)).toMatch(/^blocked: etcd is empty/);
    expect((await act(cluster, "cp/0", "doctor")).report).toMatch(
      /^etcd is empty.* Look: juju run etcd\/leader list-backups$/,
    );

    await onLeader(cluster, "etcd", "restore");
    await expectRestored(cluster, "old");
  });
});

test("a snapshot from before the keys were rotated or replaced needs no key, and its Secrets move to today's", async () => {
  const cluster = await upWithTools({ w: 0 });
  const storage = new SecretStorage(cluster.daemons, []);
  writeNote(cluster, "old");
  await attach(cluster, await takeSnapshot(cluster));
  await onLeader(cluster, "cp", "rotate-encryption-key");
  const { key } = await onLeader(cluster, "cp", "get-recovery-key", { replace: true });
  await allActive(cluster);

  await onLeader(cluster, "etcd", "restore");
  const requests = (await cluster.settle()).flatMap(({ requests }) => requests);
  await expectRestored(cluster, "old");
  expect(requests.some(({ method, body }) => method === "PATCH" && body === "{}")).toBe(true);
  expect([keysOn(cluster.model.host("cp/0")).map(({ name }) => name), storage.violations]).toEqual([
    ["key2", "key1", "identity"],
    [],
  ]);
  expect((await onLeader(cluster, "cp", "get-recovery-key")).key).toBe(key);
});

test("where revisions go back, the cluster's own pods that watch the API are started anew", async () => {
  const cluster = await upWithTools({ w: 0 });
  const pod = "/api/v1/namespaces/kube-system/pods/coredns";
  const metadata = { name: "coredns", ownerReferences: [{ kind: "ReplicaSet" }] };
  cluster.daemons.objects.set(pod, { metadata, status: { phase: "Running" } });
  await attach(cluster, await takeSnapshot(cluster));
  const survives = async () => {
    await onLeader(cluster, "etcd", "restore");
    await allActive(cluster);
    return cluster.daemons.objects.has(pod);
  };
  expect(await survives()).toBe(true);
  const host = cluster.model.host("etcd/0");
  for (const tool of ["etcd.etcdctl", "etcd.etcdutl"])
    host.onCommand(tool, (args, { next }) => (args.includes("--help") ? "--skip-hash-check" : next()));
  expect(await survives()).toBe(false);
});

test("etcd takes one snapshot when a new minor version of Kubernetes is due", async () => {
  const cluster = await upWithTools({ w: 0, config: { channel: "1.34/stable" } });
  const taken = async () => (await act(cluster, "etcd/0", "list-backups")).backups.match(/before-upgrade/g)?.length;
  expect(await taken()).toBeUndefined();
  cluster.model.configure("cp", { channel: "1.35/stable" });
  await cluster.settle();
  await cluster.later(1000);
  await act(cluster, "cp/0", "upgrade");
  await allActive(cluster);
  expect(await taken()).toBe(1);
});
