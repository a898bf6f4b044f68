/** What a Python control plane or worker kept in its unit's state, and the node still needs. */
import * as v from "valibot";
import { type Context, ranPython, readPythonState } from "../../juju/index.ts";

/** The keys of the labels that came from the option. Undefined on a unit that has never run a Python charm. */
export async function inheritedLabels(context: Context): Promise<string[] | undefined> {
  if (!ranPython(context)) return undefined;
  const stored = v.object({ current_labels: v.record(v.string(), v.unknown()) });
  const states = Object.values(await readPythonState(context, ["LabelMaker"]));
  return states.flatMap((state) => (v.is(stored, state) ? Object.keys(state.current_labels) : []));
}

/** The flags that `cis-benchmark` added. Undefined on a unit that has never run a Python charm. */
export async function inheritedCisFlags<T>(context: Context, flags: v.GenericSchema<T>): Promise<T | undefined> {
  if (!ranPython(context)) return undefined;
  const states = Object.values(await readPythonState(context, ["CISBenchmark["]));
  const kept = states.find((state) => v.is(v.object({ service_args: flags }), state));
  return v.parse(flags, kept?.service_args ?? {});
}
