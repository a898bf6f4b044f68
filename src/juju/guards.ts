import { machineNote } from "../machine/record.ts";
import type { Context, Step } from "./context.ts";
import { stateDirOf, tagOf } from "./model/names.ts";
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

/** For something that a machine has only one of, such as a snap. A second unit that wants it touches nothing, even as it is removed. */
export function aloneWith(thing: string): Step<Context> {
  return function aloneWith({ host: { files }, model }) {
    const [note, self] = [machineNote(files, `holders/${thing}`), model.unit.name];
    const holder = note.read() ?? self;
    // A unit that was forced out leaves its state behind, but Juju removes its charm.
    const isThere = () =>
      files.stat(stateDirOf(holder)) && files.stat(model.charmDir.replace(tagOf(self), tagOf(holder)));
    if (holder === self || !isThere()) return note.write(self);
    const details = { code: "machine-taken", mend: `juju remove-unit ${self}` };
    throw blocked(`This machine's ${thing} is ${holder}'s, so this unit needs another machine`, details);
  };
}
