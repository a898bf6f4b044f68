import { defineCharm } from "../../../src/juju/index.ts";
import { Harness, on } from "../../../src/testing/index.ts";

export const VERSIONS = ["3.6.11", "4.0.8"];

export const charmWith = (definition) =>
  defineCharm({ name: "app", summary: "An app", description: "An app.", steps: [], ...definition });

/** Runs a charm of one step. `value` is what the step returned, and `bag` this unit's data on its first relation. */
export async function probe(declarations, step, state = {}, { event = on.updateStatus(), ...options } = {}) {
  const seen = {};
  const charm = charmWith({ ...declarations, steps: [async (context) => (seen.value = await step(context))] });
  const result = await new Harness(charm, options).run(event, state);
  const [relation] = result.state.relations;
  return {
    ...result,
    value: seen.value,
    status: shown(result.state.status),
    bag: relation?.localUnitData,
    appBag: relation?.localAppData,
  };
}

export const shown = ({ name, message }) => `${name}: ${message}`;

export const callsOf = ({ toolCalls }, pattern) =>
  toolCalls.map(([tool]) => tool).filter((tool) => tool.match(pattern));
