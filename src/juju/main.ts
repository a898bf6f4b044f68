import { localHost } from "../machine/local-host.ts";
import type { Charm } from "./charm.ts";
import { dispatch, type Runtime } from "./dispatch.ts";
import { reasonOf } from "./input.ts";

/** The entry point of a packed charm. It ends the process, since one stray handle would hold the machine's lock for ever. */
export async function main(charm: Charm, onSuccess?: Runtime["onSuccess"]): Promise<void> {
  // Creating `process.stdout` takes milliseconds, and most hooks have nothing to say.
  let stdout: NodeJS.WriteStream | undefined;
  const write = (line: string) => {
    stdout = process.stdout;
    stdout.write(line);
  };
  const runtime = { env: process.env, host: localHost, write, onSuccess };
  const code = await dispatch(charm, runtime).catch((error) => {
    process.stderr.write(`${reasonOf(error)}\n`);
    return 1;
  });
  if (stdout) stdout.write("", () => process.exit(code));
  else process.exit(code);
}
