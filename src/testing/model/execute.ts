import { createHash } from "node:crypto";
import { type Charm, dispatch } from "../../juju/index.ts";
import { type Activity, activityOf, Killed } from "../host/effects.ts";
import type { FakeHost } from "../host/fake-host.ts";
import type { FakeFiles } from "../host/files.ts";
import type { Execution, Outcome } from "../juju/driver.ts";
import { isHookTool } from "../juju/tools/index.ts";

/** One line of a charm's log. */
export interface LogLine {
  readonly level: string;
  readonly msg?: string;
  readonly [field: string]: unknown;
}

export interface Report extends Activity {
  /** A hook's log. An action's reaches only the debug log. */
  readonly logs: readonly LogLine[];
  /** What failed the hook: the charm's own error, or `Killed`. */
  readonly cause: unknown;
}

const KILLED = 137;
const NODE = "A placeholder for Node\n";
const NODE_DIGEST = `${createHash("sha256").update(NODE).digest("hex")}\n`;

/** Lays out a charm's directory, with placeholders for what the packer would put there. */
function unpack(disk: FakeFiles, directory: string, { programs }: Charm): void {
  const files = [
    ["bin/node", NODE],
    ["bin/node.sha256", NODE_DIGEST],
    ...programs.map((name) => [`lib/${name}.cjs`, `// ${name}\n`]),
  ];
  for (const [name, content = ""] of files) {
    const path = `${directory}/${name}`;
    if (!disk.stat(path)) disk.write(path, content, name === "bin/node" ? 0o755 : 0o644);
  }
}

/** Runs a hook, an action or a command in this process, on a fake machine. */
export async function execute(
  host: FakeHost,
  charm: Charm,
  execution: Execution,
): Promise<Outcome & { report: Report }> {
  const { env, signal } = execution;
  unpack(host.disk, env.JUJU_CHARM_DIR ?? "", charm);
  const first = host.effects.length;
  const logs: LogLine[] = [];
  const process = host.spawn({
    has: isHookTool,
    call: (tool, args, input) => execution.call(tool, args, input, (path) => host.disk.read(path)),
  });
  signal.addEventListener("abort", () => {
    process.killed = true;
  });

  let cause: unknown;
  const write = (line: string) => {
    if (process.killed) return;
    logs.push(JSON.parse(line));
    execution.output("stdout", line.trimEnd());
  };
  let stderr = "";
  const writeError = (line: string) => {
    if (!process.killed) stderr += line;
  };
  const onError = (error: unknown) => {
    cause = error;
  };
  const [command = "", ...args] = execution.name.trim().split(/\s+/);
  const running =
    execution.kind === "exec"
      ? process.run(command, args)
      : dispatch(charm, { env, host: process, write, writeError, onError }).then((code) => ({
          code,
          stderr,
        }));
  const outcome = await running.catch((error) => {
    onError(error);
    return { code: 1 };
  });

  const { killed } = process;
  // Whatever the hook left running ends with it.
  process.killed = true;
  if (host.isOn) host.spawn();
  const report = {
    ...activityOf(host.effects.slice(first)),
    logs,
    cause: killed ? new Killed("The hook was killed") : cause,
  };
  return killed ? { code: KILLED, report } : { ...outcome, report };
}
