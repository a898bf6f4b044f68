/** Rollouts over real workers. The tests share one cluster, and leave every unit active. */

import { beforeAll, beforeEach, describe, expect, test } from "vitest";
import { defineCharm } from "../../src/juju/index.ts";
import { CHARMS } from "../../src/partners/cluster.ts";
import { readFlags } from "../../src/partners/reading.ts";
import { act, allActive, expectJoined, followerOf, up } from "./support.ts";

const KUBELET = "snap.kubelet.daemon.service";
const MINUTE = 60_000;
const [WORKERS, BATCH] = [24, 6];
const WAVES = [1, 6, 6, 6, 5];

let cluster;
let model;
let start;
let pods = 100;

beforeAll(async () => {
  cluster = await up({ cp: 2, w: WORKERS });
  model = cluster.model;
  cluster.addWorkers("b", { units: 4 });
  cluster.addWorkers("c", { units: 3, model: "far" });
  await allActive(cluster);
}, 600_000);

beforeEach(() => {
  start = model.trace.length;
});

const hooksOf = (unit) => model.trace.slice(start).filter((hook) => hook.unit === unit);
const restartedIn = (hooks) => [
  ...new Set(hooks.flatMap(({ unit, restarts }) => (restarts.includes(KUBELET) ? unit : []))),
];
const sizesOf = (waves) => waves.map(({ length }) => length);
const behind = (app) =>
  cluster.unitsOf(app).filter((unit) => readFlags(model.host(unit), "kubelet")["max-pods"] !== `${pods}`);
const grant = () => cluster.bags("cp:kube-control", "w").cp.applicationData["charm.v1.turn"];
const isWorker = (unit) => /^(w|b|far\.c)\//.test(unit);

function changeOption(...apps) {
  pods++;
  for (const app of apps) model.configure(app, { "kubelet-extra-args": `max-pods=${pods}` });
}

async function runAll(isChosen) {
  const hooks = [];
  for (const { id } of model.view.units().filter(({ id }) => isChosen(id)))
    for (let hook = await model.step(id); hook; hook = await model.step(id)) hooks.push(hook);
  return hooks;
}

/** The workers do all that they can before the others hear of it, so those that restart in one wave may do so at once. */
async function roll({ waves: most = Number.POSITIVE_INFINITY } = {}) {
  const waves = [];
  while (waves.length < most) {
    const answers = await runAll((unit) => !isWorker(unit));
    const hooks = await runAll(isWorker);
    if (answers.length + hooks.length === 0) break;
    if (restartedIn(hooks).length > 0) waves.push(restartedIn(hooks));
  }
  return waves;
}

/** What each worker has cost since the test began. A worker that restarts nothing would get one hook for each batch. */
function expectCheap(batches) {
  const costs = cluster.unitsOf("w").map(hooksOf);
  const toolsOf = (hooks) => hooks.flatMap(({ toolCalls }) => toolCalls).length;
  const commandsOf = (hooks) => hooks.flatMap(({ commands }) => commands).length;
  expect(Math.max(...sizesOf(costs))).toBeLessThanOrEqual(batches + 4);
  expect(Math.max(...costs.map(toolsOf))).toBeLessThanOrEqual(8 * (batches + 4));
  expect(Math.max(...costs.map(commandsOf))).toBeLessThanOrEqual(30);
  expect(costs.flat().filter(({ hook }) => hook?.startsWith("coordinator-"))).toEqual([]);
}

test("by default one worker goes first, and then a tenth at a time", async () => {
  changeOption("w");
  const waves = await roll();
  expect(sizesOf(waves)).toEqual([1, ...Array(11).fill(2), 1]);
  expect([behind("w"), cluster.troubles]).toEqual([[], {}]);
  expectCheap(waves.length);
});

describe("in batches of a quarter", () => {
  beforeAll(async () => {
    model.configure("w", { "rollout-batch": "25%" });
    expect(restartedIn(await allActive(cluster))).toEqual([]);
  });

  test.each([
    ["an option", () => changeOption("w")],
    ["rotate-tokens", () => act(cluster, "cp/leader", "rotate-tokens")],
    ["a renewed certificate", () => act(cluster, "ca/leader", "renew-certificates")],
  ])("%s restarts each kubelet in one batch", async (_, change) => {
    await change();
    const waves = (await roll()).map((units) => units.filter((unit) => unit.startsWith("w/")));
    expect(sizesOf(waves).filter(Boolean)).toEqual(WAVES);
    expect(new Set(waves.flat()).size).toBe(WORKERS);
    expect(cluster.troubles).toEqual({});
    for (const unit of cluster.unitsOf("w")) expectJoined(cluster, unit);
    expectCheap(WAVES.length + 1);
  });

  test("in any order of hooks, a batch is of those that the leader has heard from, and costs no more", async () => {
    changeOption("w");
    const grants = new Set();
    while (await model.step()) grants.add(grant());
    // Between batches, a grant may name nobody.
    const sizes = [...grants]
      .map((text) => JSON.parse(text))
      .flatMap(({ unit, others }) => (unit ? 1 + others.length : []));
    expect([behind("w"), Math.max(...sizes) <= BATCH, sizes.length < WORKERS]).toEqual([[], true, true]);
    expectCheap(grants.size);
  });

  test("the status says how far it is", async () => {
    changeOption("w");
    await roll({ waves: 1 });
    expect(cluster.statusOf("w/23")).toBe("waiting: Waiting for its turn to restart, after w/0");
    await roll({ waves: 2 });
    expect(cluster.statusOf("w/23")).toBe(
      "waiting: Waiting for its turn to restart, after w/7, w/8, w/9 and 3 more (7 of 24 units done)",
    );
    await allActive(cluster);
  });

  test("a bad option restarts one kubelet and no other, and nor does taking it back", async () => {
    model.configure("w", { "kubelet-extra-args": "no-such-flag=1" });
    const [[first], ...later] = await roll();
    expect(later).toEqual([]);
    const { [first]: failure, ...others } = cluster.troubles;
    expect(failure).toMatch(/^blocked: .*back on the old: .*no-such-flag/);
    expect(Object.values(others)).toEqual(
      Array(WORKERS - 1).fill(`waiting: Not restarting, since ${first} failed on the new settings`),
    );
    expectCheap(1);

    model.configure("w", { "kubelet-extra-args": `max-pods=${pods}` });
    expect([await roll(), cluster.troubles]).toEqual([[], {}]);
  });

  test("an option that is taken back before any worker has tried it costs no round of grants", async () => {
    model.configure("w", { "kubelet-extra-args": "max-pods=1" });
    await runAll(isWorker);
    await runAll((unit) => !isWorker(unit));
    model.configure("w", { "kubelet-extra-args": `max-pods=${pods}` });
    await runAll(isWorker);
    // The leader hears of one withdrawal at a time, and every worker of each answer.
    while (await model.step(cluster.leaderOf("cp"))) await runAll(isWorker);
    await allActive(cluster);
    expect(restartedIn(model.trace.slice(start))).toEqual([]);
    expectCheap(1);
  });

  test.each([
    ["first", "w/0", [], WAVES.with(-1, 4)],
    ["in a batch", "w/3", [1, 5], [6, 6, 5]],
  ])("a worker that is off when its turn comes %s holds the rest up for 5 minutes", async (_, off, before, after) => {
    changeOption("w");
    await runAll(isWorker);
    model.powerOff(cluster.machineOf(off));
    expect(sizesOf(await roll())).toEqual(before);
    expect(cluster.statusOf("w/23")).toContain(off);

    model.clock.advance(5 * MINUTE);
    model.fire(cluster.leaderOf("cp"), "update-status");
    expect(sizesOf(await roll())).toEqual(after);
    expect(behind("w")).toEqual([off]);

    model.powerOn(cluster.machineOf(off));
    await allActive(cluster);
    expect(behind("w")).toEqual([]);
  });

  test("a new leader of the control plane goes on where the old one stopped", async () => {
    changeOption("w");
    const waves = await roll({ waves: 2 });
    await runAll((unit) => !isWorker(unit));
    model.setLeader(followerOf(cluster, "cp"));
    expect(sizesOf([...waves, ...(await roll())])).toEqual(WAVES);
    expect([behind("w"), cluster.troubles]).toEqual([[], {}]);
  });

  test("a leader that has yet to be shown the holders grants no second batch beside theirs", async () => {
    changeOption("w");
    await roll({ waves: 2 });
    await runAll((unit) => !isWorker(unit));
    const [before, added] = [grant(), cluster.addUnit("cp")];
    expect(JSON.parse(before).others).toHaveLength(BATCH - 1);
    await model.step(added);
    model.setLeader(added);
    await runAll((unit) => unit === added);
    expect(grant()).toBe(before);
    await allActive(cluster);
    expect(behind("w")).toEqual([]);
  });

  test("each application has its own first unit and batches, in this model or another", async () => {
    for (const app of ["b", "far.c"]) model.configure(app, { "rollout-batch": "2" });
    changeOption("w", "b", "far.c");
    const waves = await roll();
    const of = (app) => sizesOf(waves.map((units) => units.filter((unit) => unit.startsWith(`${app}/`))));
    expect([of("w"), of("b"), of("far.c")]).toEqual([WAVES, [1, 2, 1, 0, 0], [1, 2, 0, 0, 0]]);
    expect([["w", "b", "far.c"].flatMap(behind), cluster.troubles]).toEqual([[], {}]);
  });
});

test("workers take turns among themselves while the control plane grants none", async () => {
  const { definition } = CHARMS.cp;
  async function grantNothing({ model }) {
    if (!(await model.unit.isLeader())) return;
    for (const { ownApp } of await model.relations("kube-control")) ownApp.update({ "charm.v1.turn": undefined });
  }
  const steps = definition.steps.map((step) => (step.name === "grantTurns" ? grantNothing : step));
  model.refresh("cp", defineCharm({ ...definition, steps }));
  await allActive(cluster);

  const peerGrant = () => JSON.parse(cluster.bags("b:coordinator").b.applicationData["charm.v1.turn"] ?? "{}");
  expect(peerGrant()).toEqual({});
  changeOption("b");
  const leader = cluster.leaderOf("b");
  const waves = [];
  for (let hooks = [undefined]; hooks.length > 0; ) {
    const [others, own] = [await runAll((unit) => unit !== leader), await runAll((unit) => unit === leader)];
    waves.push(restartedIn(others), restartedIn(own));
    hooks = [...others, ...own];
  }
  // Their leader goes first, and grants the next turn as soon as it hears of one claim.
  expect(sizesOf(waves).filter(Boolean)).toEqual([1, 1, 2]);
  expect([behind("b"), peerGrant().done, cluster.troubles]).toEqual([[], 4, {}]);

  model.configure("b", { "kubelet-extra-args": "no-such-flag=1" });
  expect(restartedIn(await cluster.settle())).toHaveLength(1);

  model.refresh("cp", CHARMS.cp);
  expect(restartedIn(await cluster.settle())).toEqual([]);
  changeOption("b");
  expect(sizesOf(await roll())).toEqual([1, 2, 1]);
  const claims = Object.values(cluster.bags("b:coordinator").b.unitData).flatMap(Object.keys);
  expect([claims.filter((key) => key.startsWith("charm.v1.turn")), cluster.troubles]).toEqual([[], {}]);
});
