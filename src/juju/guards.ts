import type { Context } from "./context.ts";
import { ranPython } from "./python-state.ts";
import { blocked } from "./status.ts";

/**
 * For a charm that shares its name with a Python one whose state it cannot take over. Both ops and reactive charms
 * leave this file behind when they are refreshed away.
 */
export function refusePythonState(context: Context): void {
  if (!ranPython(context)) return;
  const { model } = context;
  throw blocked("Cannot take over from the Python charm", {
    mend: `juju refresh ${model.app.name} --switch ${model.charmName}`,
  });
}
