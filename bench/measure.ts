import { progress } from "../lab/src/labctl/progress.ts";
import { describeUnit } from "../lab/src/labctl/waiting.ts";
import { CONTROL_PLANE, WORKER } from "../lab/src/names.ts";
import type { Timing } from "./controller/stopwatch.ts";
import type { Fleet } from "./fleet.ts";
import { controller, leaderOf, settle } from "./model.ts";
import { describeObservation } from "./report/detail.ts";
import { type Case, type Cost, costOf, type Row, summarize } from "./results.ts";
import { EXERCISES, type Exercise, type Observation } from "./scenarios.ts";
import type { ScenarioName } from "./targets.ts";

const EMPTY_SCRIPTS_PER_RUN = 3;

export interface Plan {
  readonly subject: Case["subject"];
  readonly workers: readonly number[];
  readonly scenarios: readonly ScenarioName[];
  readonly runs: number;
  readonly verbose: boolean;
}

/** A charm that stops early would look fast. A peer may miss something that the lab lacks, so it is only named. */
async function checkActive({ subject }: Plan): Promise<void> {
  const inactive = (await settle()).filter(({ status }) => status.status !== "active").map(describeUnit);
  if (inactive.length > 0 && subject === "ours") throw new Error(inactive.join("\n"));
  for (const line of inactive) progress(`Warning: ${line}`);
}

async function timeEmptyScripts({ subject }: Plan, { measured }: Observation): Promise<Timing[]> {
  const [{ unit = "" } = {}] = measured;
  const withNode = subject === "peer" && unit.startsWith(CONTROL_PLANE) ? await leaderOf(WORKER) : unit;
  const timings: Timing[] = [];
  while (timings.length < EMPTY_SCRIPTS_PER_RUN) timings.push(await controller.timeEmptyScript(withNode));
  return timings;
}

async function* repeat(plan: Plan, fleet: Fleet, exercise: Exercise, workers: number): AsyncGenerator<Row> {
  const wanted = exercise.scenarios.filter((name) => plan.scenarios.includes(name));
  if (wanted.length === 0) return;
  progress(`Measuring ${wanted.join(", ")} with ${workers} workers`);
  if (exercise.warmsUp) await exercise.run(fleet);

  const runs: { observation: Observation; cost: Cost; emptyScripts: Timing[] }[] = [];
  for (let run = 0; run < plan.runs; run++) {
    for (const observation of (await exercise.run(fleet)).filter(({ scenario }) => wanted.includes(scenario))) {
      runs.push({ observation, cost: costOf(observation), emptyScripts: await timeEmptyScripts(plan, observation) });
    }
  }
  await checkActive(plan);

  for (const scenario of wanted) {
    const own = runs.filter(({ observation }) => observation.scenario === scenario);
    const last = own.at(-1);
    if (plan.verbose && last) console.log(describeObservation(last.observation, workers));
    const samples = own.map(({ cost }) => cost);
    yield summarize(
      { subject: plan.subject, scenario, workers },
      samples,
      own.flatMap(({ emptyScripts }) => emptyScripts),
    );
  }
}

/** Runs the plan on the lab that is up. Each row comes as soon as it is known, so a late failure loses none. */
export async function* measure(plan: Plan, fleet: Fleet): AsyncGenerator<Row> {
  const sizes = plan.workers.toSorted((a, b) => a - b);
  // A lab that was kept may be large already.
  if ((await fleet.size()) >= Math.max(...sizes)) sizes.reverse();
  for (const workers of sizes) {
    progress(`Scaling to ${workers} workers`);
    await fleet.resize(workers);
    await checkActive(plan);
    for (const exercise of EXERCISES) yield* repeat(plan, fleet, exercise, workers);
  }
}
