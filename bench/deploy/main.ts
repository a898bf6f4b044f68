/** `npm run bench:deploy`. See `--help`. */

import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, Option } from "commander";
import { runAsOwner } from "../../lab/src/client/project.ts";
import { progress } from "../../lab/src/labctl/progress.ts";
import { IMAGES } from "../../lab/src/supplies/image-names.ts";
import { reasonOf } from "../../src/machine/messages.ts";
import { project } from "../deployment.ts";
import { count } from "../flags.ts";
import { juju, kubectl, labctl, untilActive } from "../lab.ts";
import { median } from "../results.ts";
import { type Contender, charms, plainScript } from "./contenders.ts";

const TARGET = 1.5;
const PATIENCE_MS = 600_000;
const RETRY_MS = 2000;
const NEW_NODE = "added";

const { runs, only, keep } = new Command("npm run bench:deploy --")
  .description("Times bundles/core.yaml and one more worker beside a plain script, and exits 1 on a miss. Needs root.")
  .option("--runs <count>", "how many runs each median is of", count, 3)
  .addOption(new Option("--only <contender>", "leave the other out").choices(["charms", "plain"]))
  .option("--keep", "stop after the first run, and leave its lab up")
  .parse()
  .opts<{ runs: number; only?: string; keep?: boolean }>();

/** Runs each kubectl command until it succeeds, while `act` does its part. Resolves to the seconds until the last did. */
async function time(act: () => Promise<unknown>, commands: readonly string[][]): Promise<number> {
  const startedAt = performance.now();
  let hasFailed = false;
  async function watch(): Promise<number> {
    for (const args of commands) {
      for (;;) {
        const error = await kubectl(...args).then(() => undefined, reasonOf);
        if (!error) break;
        if (hasFailed || performance.now() - startedAt > PATIENCE_MS) throw new Error(error);
        await sleep(RETRY_MS);
      }
    }
    return (performance.now() - startedAt) / 1000;
  }
  const acting = act().catch((error) => {
    hasFailed = true;
    throw error;
  });
  return (await Promise.all([watch(), acting]))[0];
}

/** snapd starts each service as it installs it, and one that has no settings yet says so and runs no daemon. */
const COUNT_STARTS = `for unit in $(systemctl list-units --plain --no-legend 'snap.*.service' 'cdk.*.service' | cut -d' ' -f1); do
  journalctl --output=cat --unit=$unit |
    awk -v unit=$unit '/^Started / { n++ } /^Not starting: / { n-- } END { print n + 0, unit }'
done`;

/** How often each daemon has started, on each machine. */
async function countStarts(): Promise<{ daemon: string; starts: number }[]> {
  const machines: Record<string, { results: { stdout?: string } }> = JSON.parse(
    await juju("exec", "--all", "--format=json", "--", COUNT_STARTS),
  );
  return Object.entries(machines).flatMap(([machine, { results }]) =>
    Array.from((results.stdout ?? "").matchAll(/^(\d+) (.+)$/gm), ([, starts, unit]) => ({
      daemon: `${unit} on machine ${machine}`,
      starts: Number(starts),
    })),
  );
}

async function measure({ deploy, addWorker, kubectlFlags }: Contender) {
  const withFlags = (...commands: string[][]) => commands.map((args) => [...kubectlFlags, ...args]);
  const wait = (object: string, condition: string) => ["wait", object, `--for=${condition}`, "--timeout=60s"];
  const create = ["create", "deployment", "first", `--image=${IMAGES.pause.reference}`];
  const toPod = await time(deploy, withFlags(create, wait("deployment/first", "condition=Available")));
  await untilActive();
  await labctl("next-machine", "--hostname", NEW_NODE);
  const node = `node/${NEW_NODE}`;
  const toNode = await time(addWorker, withFlags(wait(node, "create"), wait(node, "condition=Ready")));
  await untilActive();
  return { toPod, toNode, daemons: await countStarts() };
}
type Sample = Awaited<ReturnType<typeof measure>>;

async function sample(name: "charms" | "plain"): Promise<Sample> {
  await labctl("up", "--empty");
  const folder = await mkdtemp(join(tmpdir(), "bench-deploy-"));
  try {
    const result = await measure(name === "charms" ? charms : await plainScript(folder));
    progress(`${name}: ${result.toPod.toFixed(1)} s to a pod, ${result.toNode.toFixed(1)} s to one more node`);
    return result;
  } finally {
    if (!keep) await labctl("down");
    await rm(folder, { recursive: true });
  }
}

function report({ charms, plain }: Record<"charms" | "plain", Sample[]>): boolean {
  console.log(`\nOn ${cpus().length} x ${cpus()[0]?.model}.\n`);
  console.log("| From, to | The charms | The script | Ratio (target) |\n|---|---|---|---|");
  const rows = { toPod: "`juju deploy`, a running pod", toNode: "`juju add-unit`, a Ready node" };
  const ratios = (["toPod", "toNode"] as const).map((figure) => {
    const [ours = 0, floor = 0] = [charms, plain].map((samples) => median(samples.map((each) => each[figure])));
    const cells = [
      rows[figure],
      `${ours.toFixed(0)} s`,
      `${floor.toFixed(0)} s`,
      `${(ours / floor).toFixed(2)} (${TARGET})`,
    ];
    console.log(`| ${cells.join(" | ")} |`);
    return ours / floor;
  });
  const daemons = charms.flatMap(({ daemons }) => daemons);
  const odd = daemons.filter(({ starts }) => starts !== 1);
  console.log(`\nOf the charms' ${daemons.length} daemons in all runs, ${odd.length} did not start exactly once.`);
  for (const { daemon, starts } of odd) console.log(`${daemon}: ${starts} starts`);
  return odd.length === 0 && ratios.every((ratio) => ratio <= TARGET);
}

async function bench(): Promise<void> {
  if (only !== "plain") await runAsOwner(project, ["./build.sh"]);
  const samples = { charms: [] as Sample[], plain: [] as Sample[] };
  for (let run = 0; run < runs; run++) {
    for (const name of (["charms", "plain"] as const).filter((name) => name === (only ?? name))) {
      samples[name].push(await sample(name));
      if (keep) return;
    }
  }
  if (!only && !report(samples)) process.exitCode = 1;
}

await bench().catch((error) => {
  console.error(`ERROR ${reasonOf(error)}`);
  process.exitCode = 1;
});
