import { beforeAll, beforeEach, expect, test } from "vitest";
import { NODES } from "../../src/partners/objects.ts";
import { FakePods } from "../support/world/pods.ts";
import { act, allActive, tokensOf, up } from "./support.ts";

const DEADLINE_S = 120;
let cluster;
let pods;

beforeAll(async () => {
  cluster = await up({ w: 5 });
  pods = new FakePods(cluster.daemons);
});

beforeEach(() => {
  pods.evictions = [];
});

const nodeOf = (unit) => cluster.daemons.objects.get(`${NODES}/${cluster.nodeNameOf(unit)}`);

/** Gives the unit one pod, named after it. */
function occupy(unit, { isGuarded = false } = {}) {
  const name = unit.replace(/\W/g, "-");
  pods.add(name, cluster.nodeNameOf(unit));
  if (isGuarded) pods.guarded.add(name);
}

/** Runs one unit's hooks and nobody else's, and resolves to the longest one's seconds. */
async function runAlone(unit) {
  const now = () => cluster.model.clock.now().getTime() / 1000;
  let longest = 0;
  for (let start = now(); await cluster.model.step(unit); start = now()) longest = Math.max(longest, now() - start);
  return longest;
}

/** A unit stops only once its subordinate has been told to. */
async function leaveAlone(unit) {
  const isFellow = ({ machine }) => machine === cluster.machineOf(unit);
  const times = [];
  for (const { id } of [...cluster.model.view.units().filter(isFellow), { id: unit }]) times.push(await runAlone(id));
  return Math.max(...times);
}

test("drain and uncordon need no admin rights, and drain keeps to its flags and to a budget", async () => {
  const node = cluster.nodeNameOf("w/0");
  const drain = async (params) => (await cluster.model.run("w/0", "drain", params)).message;
  pods.add("bare", node, { kind: "" });
  pods.add("scratch", node, { volumes: [{ emptyDir: {} }] });
  pods.guarded.add("bare");
  expect(await drain({})).toMatch(
    /need force=true: default\/bare; .* need delete-emptydir-data=true: default\/scratch$/,
  );
  expect([pods.evictions, nodeOf("w/0").spec.unschedulable]).toEqual([[], true]);

  const flags = { force: true, "delete-emptydir-data": true };
  expect(await drain({ ...flags, timeout: "10s" })).toMatch(/in time: default\/bare \(it would violate/);
  pods.guarded.delete("bare");
  expect(await act(cluster, "w/0", "drain", flags)).toMatchObject({ result: `Drained ${node}` });
  await act(cluster, "w/0", "uncordon");
  expect([pods.on(node), nodeOf("w/0").spec.unschedulable]).toEqual([[], undefined]);
});

test("the leader cordons, evicts what is worth it, deletes the Node and only then revokes", async () => {
  const node = cluster.nodeNameOf("w/0");
  occupy("w/0");
  occupy("w/1", { isGuarded: true });
  pods.add("agent", node, { kind: "DaemonSet" });
  pods.add("static", node, { kind: "Node" });
  pods.add("done", node, { phase: "Succeeded" });
  const tokensAtDeletion = [];
  // The monitoring token goes with another relation, whose hook may come first.
  const isNodes = ({ user }) => !user.startsWith("system:cos:");
  cluster.daemons.watchers.object = (path) =>
    path.startsWith(NODES) && tokensAtDeletion.push(tokensOf(cluster, "w/0").filter(isNodes).length);

  cluster.model.removeUnit("w/0");
  expect(await runAlone("cp/0")).toBeLessThan(10);
  expect([pods.evictions, nodeOf("w/0"), tokensAtDeletion]).toEqual([[["w-0", true]], undefined, [3]]);
  await allActive(cluster);
  expect(tokensOf(cluster, "w/0")).toEqual([]);
});

test("a budget holds until the deadline, which a killed hook does not put back", async () => {
  const [host, start] = [cluster.model.host("cp/0"), cluster.model.clock.now().getTime()];
  const stop = host.onEffect(() => {
    if (cluster.model.clock.now().getTime() - start < (DEADLINE_S - 20) * 1000) return;
    stop();
    host.killAt(1);
  });
  cluster.model.removeUnit("w/1");
  await runAlone("cp/0");
  expect([nodeOf("w/1").spec.unschedulable, cluster.whoIs("w/1")]).toEqual([true, expect.any(String)]);

  cluster.model.resolved("cp/0");
  expect(await runAlone("cp/0")).toBeLessThan(30);
  expect(cluster.model.clock.now().getTime() - start).toBeGreaterThan(DEADLINE_S * 1000);
  expect([pods.evictions, nodeOf("w/1")]).toEqual([[], undefined]);
  expect(JSON.stringify(cluster.model.view.logs)).toContain(
    "default/w-1 (it would violate the pod's disruption budget)",
  );
  await allActive(cluster);
});

test("the wait for a machine that is gone ends when its Node is no longer Ready", async () => {
  occupy("w/2");
  const name = cluster.nodeNameOf("w/2");
  const stop = cluster.model.host("cp/0").onEffect(() => {
    if (pods.evictions.length === 0) return;
    stop();
    cluster.daemons.objects.get(`${NODES}/${name}`).status.conditions[0].status = "Unknown";
  });
  cluster.model.powerOff(cluster.machineOf("w/2"));
  cluster.model.removeUnit("w/2", { force: true });
  expect(await runAlone("cp/0")).toBeLessThan(10);
  expect(cluster.nodeNames).not.toContain(name);
  await allActive(cluster);
});

test("a unit in another model drains itself while its kubelet runs, and the leader then deletes its Node", async () => {
  const app = cluster.addWorkers("far", { model: "away" });
  await allActive(cluster);
  const [unit] = cluster.unitsOf(app);
  const name = cluster.nodeNameOf(unit);
  occupy(unit);
  cluster.model.removeApplication(app);
  await allActive(cluster);
  expect([pods.evictions, pods.on(name)]).toEqual([[["away-far-0", true]], []]);
  expect(cluster.nodeNames).not.toContain(name);
});

test("a leaver keeps to a budget until its own deadline", async () => {
  cluster.model.configure("w", { "drain-timeout": "40s" });
  await allActive(cluster);
  occupy("w/3", { isGuarded: true });
  const name = cluster.nodeNameOf("w/3");
  cluster.model.removeUnit("w/3");
  expect(await leaveAlone("w/3")).toSatisfy((seconds) => seconds >= 40 && seconds < 50);
  await allActive(cluster);
  expect(cluster.nodeNames).not.toContain(name);
});

test("a leaver that was off leaves alone the Node of a unit that has since taken its name", async () => {
  const [machine, hostname] = [cluster.machineOf("w/4"), cluster.nodeNameOf("w/4")];
  cluster.model.powerOff(machine);
  cluster.model.removeUnit("w/4");
  await cluster.settle();
  const heir = cluster.addUnit("w", { hostname });
  await cluster.settle();

  cluster.model.powerOn(machine);
  await allActive(cluster);
  expect(cluster.unitsOf("w")).not.toContain("w/4");
  expect(nodeOf(heir).spec.unschedulable).toBeUndefined();
});

test("a leaver does not wait for a control plane that is away", async () => {
  occupy("w/5", { isGuarded: true });
  const host = cluster.model.host("w/5");
  cluster.model.powerOff(cluster.machineOf("cp/0"));
  cluster.model.removeUnit("w/5");
  expect(await leaveAlone("w/5")).toBeLessThan(5);
  expect(host.systemd.isActive("snap.kubelet.daemon")).toBe(false);
});
