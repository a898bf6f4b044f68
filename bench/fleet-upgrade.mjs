/**
 * `npm run bench:fleet`: what `upgrade-cluster` costs on the in-memory model. Two workers run the charm. The others are
 * relation data that claims and passes turns as those do, since a thousand peers would take a million hooks to meet.
 */
import assert from "node:assert/strict";
import { program } from "commander";
import { claimData, holdersOf, readClaim, readGrant } from "../src/juju/rollout/queue.ts";
import { installedSnap } from "../src/machine/snaps.ts";
import { Cluster } from "../src/partners/cluster.ts";
import { addEtcdTools } from "../test/support/world/etcd-tools.ts";
import { credentialsRequest } from "./worker-bags.ts";

const REAL = 2;
const numbers = (text) => text.split(",").map(Number);
const flags = program
  .option("--workers <counts>", "the sizes of the cluster", numbers, [100, 1000])
  .option("--batch <sizes>", "values of rollout-batch", (text) => text.split(","), ["10%", "25%"])
  .parse()
  .opts();

async function deploy(count, batch) {
  const cluster = await Cluster.up({ w: REAL, cni: false, config: { channel: "1.33/stable" } });
  const { model } = cluster;
  for (const host of cluster.hostsOf("etcd")) addEtcdTools(host, cluster.daemons);
  const scripted = model.scripted.add("w", count - REAL, { silently: true });
  model.scripted.write(Object.fromEntries(scripted.map((unit) => [unit, credentialsRequest(unit)])), {
    silently: true,
  });
  for (const unit of ["cp/0", "w/0", "w/1"]) model.fire(unit, "upgrade-charm");
  model.configure("w", { "rollout-batch": batch });
  model.configure("cp", { channel: "1.34/stable" });
  await cluster.settle();
  return { cluster, scripted };
}

async function measure(count, batch) {
  const { cluster, scripted } = await deploy(count, batch);
  const { model } = cluster;
  const start = model.trace.length;
  const bags = () => cluster.bags("cp:kube-control");
  const tell = (units, bagOf) => {
    const defined = (unit) => Object.entries(bagOf(unit)).map(([key, value]) => [key, value ?? ""]);
    model.scripted.write(
      Object.fromEntries(units.map((unit) => [unit, { "kube-control": Object.fromEntries(defined(unit)) }])),
    );
  };
  const run = async (...units) => {
    for (const unit of units) while (await model.step(unit));
  };

  assert.equal((await model.run("cp/0", "upgrade-cluster")).status, "completed");
  while (!readClaim(bags().w.unitData["w/0"]).ticket) assert(await model.step());
  const claim = readClaim(bags().w.unitData["w/0"]);
  const ticketOf = (unit) => `${claim.ticket.split("-")[0]}-${unit}`;
  const progress = JSON.stringify({ id: JSON.parse(bags().cp.applicationData["order.v1"]).id, outcome: "done" });
  await run("w/1");
  tell(scripted, (unit) => claimData({ ...claim, ticket: ticketOf(unit) }));

  const rounds = [];
  for (;;) {
    await run("cp/0");
    const holders = holdersOf(readGrant(bags().cp.applicationData)).map(({ unit }) => unit);
    if (holders.length === 0) break;
    rounds.push(holders.length);
    await run("w/0", "w/1");
    const done = holders.filter((unit) => scripted.includes(unit));
    tell(done, (unit) => ({ ...claimData({ passed: ticketOf(unit), halts: [] }), "progress.v1": progress }));
  }
  await cluster.settle();
  assert.deepEqual(cluster.troubles, {});
  assert.equal(installedSnap(model.host("w/1"), "kubelet").version, "1.34.3");

  const costOf = (unit) => {
    const hooks = model.trace.slice(start).filter((hook) => hook.unit === unit);
    return [
      hooks.length,
      hooks.reduce((sum, { toolCalls, commands }) => sum + 1 + toolCalls.length + commands.length, 0),
    ];
  };
  return [count, batch, rounds.length, Math.max(...rounds), ...costOf("w/1"), ...costOf("cp/0")];
}

console.log(
  "| Workers | Batch | Rounds | Largest | A worker's hooks | Its processes | The leader's hooks | Its processes |",
);
console.log(`${"|---".repeat(8)}|`);
for (const count of flags.workers)
  for (const batch of flags.batch) console.log(`| ${(await measure(count, batch)).join(" | ")} |`);
