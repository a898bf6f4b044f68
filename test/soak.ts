import { randomInt } from "node:crypto";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { program } from "commander";
import { CAUSES } from "./support/simulation/causes.ts";
import { fromJson } from "./support/simulation/history.ts";
import { launch } from "./support/simulation/launch.ts";

const PER_SEED = 100;

const { histories, seed, threads, small, causes, keepGoing, replay } = program
  .description("Play random histories on the in-memory model until one breaks a promise.")
  .option("--histories <n>", `how many, in batches of ${PER_SEED} with a seed each`, Number, 10_000)
  .option("--seed <n>", "the first batch's seed", Number, randomInt(2 ** 30))
  .option("--threads <n>", "how many batches at a time", Number, availableParallelism())
  .option("--small", "play the smaller histories of npm test")
  .option("--keep-going", "print each failure as it is, unshrunk, and go on")
  .option("--replay <file>", "play the first history in a file that holds a failure's report, and show every hook")
  .option(
    "--causes [words]",
    "put each known cause of an outage back, or those with these words, and show how soon the simulation finds it",
  )
  .parse()
  .opts();
if (![histories, seed, threads].every(Number.isInteger) || histories < 1 || threads < 1)
  program.error("error: give whole numbers, and at least one history and thread");

const jobs = Array.from({ length: Math.ceil(histories / PER_SEED) }, (_, batch) => ({
  seed: seed + batch,
  histories: Math.min(PER_SEED, histories - batch * PER_SEED),
  size: small ? "small" : "full",
  shrink: !causes,
  keepGoing: keepGoing && !causes,
}));

const historyIn = (report) => fromJson(/\{"shape":.*\}/.exec(report)?.[0] ?? report);

function readHistory(file) {
  try {
    return historyIn(readFileSync(file, "utf8"));
  } catch (error) {
    program.error(`error: cannot read a history from ${file}: ${error.message}`);
  }
}

if (!replay) console.log(`Seed ${seed}`);

if (causes) {
  for (const [cause, edits] of Object.entries(CAUSES)) {
    if (causes !== true && !cause.includes(causes)) continue;
    const { histories, failures } = await launch(jobs, { edits });
    const [failure] = failures;
    const failsAnyway = failure && (await launch([{ history: historyIn(failure) }])).failures.length > 0;
    const verdict = failsAnyway ? "HIDDEN by a violation that needs no cause," : "found";
    console.log(
      `${cause}: ${failure ? `${verdict} in history ${histories}\n  ${failure.split("\n")[1]}` : "NOT FOUND"}`,
    );
    if (!failure || failsAnyway) process.exitCode = 1;
  }
} else {
  const onResult = ({ histories, hooks }, { story, failures }) =>
    console.log([story ?? `${histories} histories, ${hooks} hooks`, ...failures].join("\n\n"));
  const { failures } = await launch(replay ? [{ history: readHistory(replay) }] : jobs, { threads, onResult });
  console.log(failures.length > 0 ? `Violations: ${failures.length}` : "No violation");
  if (failures.length > 0) process.exitCode = 1;
}
