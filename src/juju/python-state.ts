/** What a Python charm leaves on a unit that is refreshed away from it. It is only ever read, so the way back stays open. */
import * as v from "valibot";
import { runTo, SetupError } from "../machine/command.ts";
import { readJson } from "../machine/json.ts";
import type { Context } from "./context.ts";

const databaseOf = ({ model }: Context) => `${model.charmDir}/.unit-state.db`;

/** Every hook of a Python charm, ops or reactive, writes to its database. */
export const pythonLastRan = (context: Context): number | undefined =>
  context.host.files.stat(databaseOf(context))?.modifiedMs;

/** Whether this unit has ever run a Python charm. It costs no process. */
export const ranPython = (context: Context): boolean => pythonLastRan(context) !== undefined;

// The machine has Python, since it ran such a charm. The pickles hold plain data, so no class may be loaded.
const READER = `
import io, json, pickle, sqlite3, sys
sys.tracebacklimit = 0
class Plain(pickle.Unpickler):
    def find_class(self, module, name):
        if name in ("set", "frozenset"): return set
        raise pickle.UnpicklingError(name)
db = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
tables = [name for name, in db.execute("select name from sqlite_master")]
rows = lambda table, key: db.execute(f"select {key}, data from {table}") if table in tables else []
wanted = lambda key: any(part in key for part in sys.argv[2:])
state = {key: json.loads(data) for key, data in rows("kv", "key") if wanted(key)}
state.update({key: Plain(io.BytesIO(data)).load() for key, data in rows("snapshot", "handle") if wanted(key)})
json.dump(state, sys.stdout, default=sorted)
`;

/**
 * The entries whose keys contain one of `parts`: a reactive charm's key-value store and flags, and an ops charm's
 * `StoredState` by handle. Empty if no Python charm ran here. It starts Python, so keep it off the common path.
 */
export async function readPythonState(context: Context, parts: readonly string[]): Promise<Record<string, unknown>> {
  if (!ranPython(context)) return {};
  const goal = "read the Python charm's state";
  const output = await runTo(goal, context.host, ["python3", "-I", "-", databaseOf(context), ...parts], {
    input: READER,
  });
  const state = readJson(v.record(v.string(), v.unknown()), output);
  if (!state) throw new SetupError(`Cannot ${goal}: it is not plain data`);
  return state;
}
