import { constants, getPriority, setPriority } from "node:os";
import { restoreHeapFlags } from "../machine/heap.ts";
import { localHost } from "../machine/local-host.ts";
import { reasonOf } from "../machine/messages.ts";
import type { Charm } from "./charm.ts";
import { dispatch, type Runtime } from "./dispatch.ts";

/** The entry point of a packed charm. It ends the process, since one stray handle would hold the machine's lock for ever. */
export async function main(charm: Charm, saveCode?: Runtime["onSuccess"]): Promise<void> {
  // Hooks come in bursts, and the daemons that they look after have clients waiting.
  setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));
  const write = (line: string) => void process.stdout.write(line);
  const writeError = (line: string) => void process.stderr.write(line);
  const onSuccess: Runtime["onSuccess"] = (status) => {
    restoreHeapFlags();
    saveCode?.(status);
  };
  const runtime = { env: process.env, host: localHost, write, writeError, onSuccess };
  // Node would exit 0 if the hook came to wait for something that can never happen.
  process.once("beforeExit", () => {
    writeError("The hook awaits something that nothing will ever settle\n");
    process.exitCode = 1;
  });
  const code = await dispatch(charm, runtime).catch((error) => {
    writeError(`${reasonOf(error)}\n`);
    return 1;
  });
  process.stderr.write("", () => process.stdout.write("", () => process.exit(code)));
}
