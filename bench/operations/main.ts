/** `npm run bench:operations`. See `--help`. */

import { cpus } from "node:os";
import { Command, Option } from "commander";
import { progress } from "../../lab/src/labctl/progress.ts";
import { findLab } from "../../lab/src/machines/index.ts";
import { reasonOf } from "../../src/machine/messages.ts";
import { labctl } from "../lab.ts";
import type { Tally } from "./client.ts";
import { containers, deploy, startPods } from "./cluster.ts";
import { REFRESH, SCENARIOS, type Scenario } from "./scenarios.ts";
import { startTraffic } from "./traffic.ts";

const NAMES = Object.keys(SCENARIOS);
const SHOWN_FAILURES = 5;

const {
  scenario: chosen,
  refresh,
  reuse,
  keep,
} = new Command("npm run bench:operations --")
  .description(
    "Operates on bundles/ha.yaml under traffic, and exits 1 if a client notices more than it may. Needs root.",
  )
  .addOption(new Option("--scenario <names...>", "which to run").choices(NAMES).default(NAMES, "all"))
  .addOption(new Option("--refresh", "instead, deploy the last release and refresh it").conflicts("scenario"))
  .option("--keep", "leave the lab up")
  .option("--reuse", "use the lab that is up, and leave it so")
  .parse()
  .opts<{ scenario: string[]; refresh?: boolean; reuse?: boolean; keep?: boolean }>();

/** Prints one row, and resolves to whether it is within its target. */
async function measure(name: string, { prepare, run, graceSeconds, spared }: Scenario): Promise<boolean> {
  await prepare?.();
  const before = await containers(spared);
  const traffic = await startTraffic();
  const startedAt = Date.now();
  let tally: Tally;
  let cutAt: number | undefined;
  try {
    cutAt = await run(traffic);
  } finally {
    tally = await traffic.stop();
  }
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  const after = await containers();
  const restarted = before.filter((id) => !after.includes(id)).length;

  const failures = tally.failures.toSorted((a, b) => a.sentAt - b.sentAt);
  const since = (time: number) => (time - (cutAt ?? startedAt)) / 1000;
  const last = failures.at(-1);
  const isUnnoticed = !last && restarted === 0 && tally.fewestReady >= 2;
  const isMet = tally.lost === 0 && (graceSeconds ? !last || since(last.sentAt) <= graceSeconds : isUnnoticed);
  const cells = [
    ...[name, `${seconds} s`, tally.requests, failures.length, last ? `${since(last.sentAt).toFixed(1)} s` : ""],
    ...[tally.slowestMs, tally.lost],
    ...[`${restarted} of ${before.length}`, tally.fewestReady, isMet ? "met" : "MISSED"],
  ];
  console.log(`| ${cells.join(" | ")} |`);
  if (!isMet)
    for (const { sentAt, reason } of failures.slice(-SHOWN_FAILURES)) progress(`  at ${since(sentAt)} s: ${reason}`);
  return isMet;
}

if (!reuse && findLab()) {
  console.error('ERROR A lab is already up. Add --reuse, or run "lab/labctl down" first.');
  process.exit(1);
}
try {
  if (!reuse) await deploy(!!refresh);
  await startPods();
  console.log(`On ${cpus().length} x ${cpus()[0]?.model}.\n`);
  console.log(
    "| Operation | Took | Requests | Failed | Last failed at | Slowest, ms | Writes lost | Pods restarted | Fewest ready | Target |",
  );
  console.log(`${"|---".repeat(10)}|`);
  const rows = refresh ? Object.entries(REFRESH) : Object.entries(SCENARIOS).filter(([name]) => chosen.includes(name));
  for (const [name, scenario] of rows) if (!(await measure(name, scenario))) process.exitCode = 1;
} catch (error) {
  console.error(`ERROR ${reasonOf(error)}`);
  process.exitCode = 1;
} finally {
  if (!reuse && !keep) await labctl("down");
}
