import fc from "fast-check";
import { historyOf } from "./history.ts";
import { play } from "./run.ts";

/** Plays `histories` histories from one seed, `examples` first. A failure is shrunk, and its report has the seed that repeats it. */
export async function simulate({ seed, histories, size = "full", shrink = true, examples = [] }) {
  let hooks = 0;
  const property = fc.asyncProperty(historyOf(size), async (each) => {
    hooks += await play(each);
  });
  const result = await fc.check(property, {
    seed,
    numRuns: histories,
    endOnFailure: !shrink,
    examples: examples.map((each) => [each]),
  });
  const failure = result.failed
    ? [
        `History ${result.numRuns} of seed ${seed} failed (path ${result.counterexamplePath}, shrunk ${result.numShrinks} times):`,
        result.errorInstance.message,
        result.errorInstance.cause?.stack ?? result.errorInstance.cause ?? "",
        fc.stringify(result.counterexample[0]),
      ].join("\n")
    : undefined;
  return { histories: result.numRuns, hooks, failure };
}
