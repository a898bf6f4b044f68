import assert from "node:assert/strict";
import { changesIn } from "../../doctor.ts";
import { choose } from "../meddling.ts";

export const operations = {
  doctor(run, [a, b]) {
    const unit = choose(run.running(choose(run.apps, a)), b);
    return unit && run.attempt(() => run.model.runAction(unit, "doctor")) && `run doctor on ${unit}`;
  },
};

/** That no run fails is watched as for any hook, and leaks are looked for in the whole trace. */
export async function check(run) {
  const { model } = run;
  const units = run.apps.flatMap((app) => run.running(app));
  const unit = choose(units, model.trace.length);
  const { status, results } = await model.run(unit, "doctor");
  // A fault that was armed may still strike it.
  if (status === "completed") assert.equal(results.report, "No fault found", `doctor on ${unit}: ${results.report}`);
  else assert(model.trace.at(-1).error, `doctor failed on ${unit}`);

  for (const entry of model.trace.filter(({ hook, exit }) => hook === "doctor" && exit === 0)) {
    assert.deepEqual(changesIn(entry), [], `doctor on ${entry.unit} changed something: ${changesIn(entry)}`);
    const [broken] = /could not finish: (?!.*not the leader).*/.exec(entry.toolCalls.flat().join("\n")) ?? [];
    assert(!broken, `A check on ${entry.unit} ${broken}`);
  }
}
