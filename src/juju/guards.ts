import type { Context } from "./context.ts";
import { blocked } from "./status.ts";

/**
 * For a charm that shares its name with a Python one whose state it cannot take over. Both ops and reactive charms
 * leave this file behind when they are refreshed away.
 */
export function refusePythonState({ host, model }: Context): void {
  if (!host.files.stat(`${model.charmDir}/.unit-state.db`)) return;
  throw blocked(`Cannot take over from the Python charm: juju refresh ${model.app.name} --switch ${model.charmName}`);
}
