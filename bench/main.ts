/** `npm run bench`. See `--help`. */

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { dirname, join, resolve } from "node:path";
import { runAsOwner } from "../lab/src/client/project.ts";
import { progress } from "../lab/src/labctl/progress.ts";
import { checkHost, down } from "../lab/src/machines/index.ts";
import { CHARMS, WORKER } from "../lab/src/names.ts";
import { reasonOf } from "../src/machine/messages.ts";
import { archiveOf, readUnpacked } from "./charms.ts";
import { deploy, type Peer, project, refresh, startLab } from "./deployment.ts";
import { commandLine, type Flags } from "./flags.ts";
import { Fleet } from "./fleet.ts";
import { measure, type Plan } from "./measure.ts";
import { controller, leaderOf } from "./model.ts";
import { chart } from "./report/chart.ts";
import { table } from "./report/table.ts";
import type { Row } from "./results.ts";
import { SCENARIOS } from "./targets.ts";

const flags = commandLine().parse().opts<Flags>();
const rows: Row[] = [];
let node = "";

/** Returns the folder of packed charms. */
async function pack(): Promise<string> {
  if (!flags.charms) {
    progress("Packing");
    const runtime = flags.node ? ["--node", resolve(flags.node)] : flags.release ? ["--release"] : [];
    await runAsOwner(project, ["./build.sh", ...runtime]);
  }
  const folder = flags.charms ?? join(project.root, "dist");
  const missing = CHARMS.map((name) => archiveOf(folder, name)).find((archive) => !existsSync(archive));
  if (missing) throw new Error(`There is no ${missing}.`);
  return folder;
}

async function run(plan: Plan): Promise<void> {
  node = await controller.nodeVersion(await leaderOf(WORKER));
  for await (const row of measure(plan, new Fleet(flags))) rows.push(row);
}

async function runInNewLab(plan: Plan, archives: string, peer?: Peer): Promise<void> {
  await startLab();
  const interrupt = () => void down().finally(() => process.exit(130));
  if (!flags.keep) process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    await deploy(archives, peer);
    await run(plan);
    if (flags.keep && peer) await down();
  } finally {
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
    if (!flags.keep) await down();
  }
}

async function bench(): Promise<void> {
  await checkHost();
  const { workers, scenario: scenarios, runs, verbose = false } = flags;
  const peer = flags.peer === undefined ? undefined : await readUnpacked(flags.peer);
  const archives = await pack();
  if (peer) {
    const chosen = (flags.peerScenario ?? scenarios).filter((name) => SCENARIOS[name].isControlPlane);
    const plan = { workers: flags.peerWorkers, scenarios: chosen, runs: flags.peerRuns ?? runs, verbose };
    await runInNewLab({ subject: "peer", ...plan }, archives, {
      charm: peer,
      units: chosen.includes("takeover") ? 2 : 1,
    });
  }
  const plan: Plan = { subject: "ours", workers, scenarios, runs, verbose };
  if (!flags.reuse) return runInNewLab(plan, archives);
  await refresh(archives);
  await run(plan);
}

function save(file: string | undefined, content: string): void {
  if (!file) return;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

function report(): void {
  const hardware = `${cpus().length} x ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`\n${table(rows)}\n\nNode ${node} on ${hardware}. Targets are in brackets, and ! marks a miss.`);
  const results = { date: new Date(), args: process.argv.slice(2), hardware, node, rows };
  save(flags.json, `${JSON.stringify(results, undefined, 2)}\n`);
  save(flags.chart, chart(rows));
}

try {
  await bench();
} catch (error) {
  console.error(`ERROR ${reasonOf(error)}`);
  process.exitCode = 1;
}
if (rows.length > 0) report();
