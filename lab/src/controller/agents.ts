import { copyFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { type Execution, hookToolNames, type Outcome } from "../../../src/testing/juju/index.ts";
import { type Machine, SHARED_DIR } from "../machines/index.ts";
import { runProcess } from "./run-process.ts";
import { serveTools } from "./tool-server.ts";
import { type StoredCharm, UnitFiles } from "./unit-files.ts";

/** One serves a whole machine, since its hooks never overlap. A path with the unit's name could be too long. */
const AGENT_SOCKET = join(SHARED_DIR, "agent.socket");

export const onHost = (machine: Machine, path: string) => join(machine.sharedDir, relative(SHARED_DIR, path));

export function deliverResource(machine: Machine, source: string, path: string): void {
  const target = onHost(machine, path);
  // Juju leaves a copy that is current untouched.
  if (existsSync(target) && readFileSync(target).equals(readFileSync(source))) return;
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(source, target);
}

/** The part of the unit agents that touches machines: their files, and the processes of their hooks. */
export class Agents {
  readonly #files = new Map<string, UnitFiles>();
  readonly #hookTool: string;

  constructor(hookTool: string) {
    this.#hookTool = hookTool;
  }

  /** A `launcher` is a command that starts the charm's process, given as its last arguments. */
  async run(machine: Machine, execution: Execution, launcher: readonly string[] = []): Promise<Outcome> {
    const { unit, kind, name, env, signal, output } = execution;
    const files = this.#files.get(unit) ?? new UnitFiles(machine.sharedDir, unit);
    this.#files.set(unit, files);
    await files.provideTools(this.#hookTool, hookToolNames(env.JUJU_VERSION ?? ""));
    // The engine hands back the very object that it was given.
    await files.provideCharm(execution.charm as StoredCharm);

    const cwd = env.JUJU_CHARM_DIR ?? "/";
    const entry = ["dispatch", `${kind}s/${name}`].find((path) => existsSync(join(files.charmDir, path)));
    const argv = kind === "exec" ? ["/bin/bash", "-c", name] : entry && [join(cwd, entry)];
    if (!argv && kind === "action") throw new Error("action not implemented");
    if (!argv) return { code: 0 };

    const tools = await serveTools(onHost(machine, AGENT_SOCKET), execution, (path) => machine.readFileSync(path));
    try {
      const withSocket = { ...env, JUJU_AGENT_SOCKET_ADDRESS: AGENT_SOCKET };
      return await runProcess(machine, [...launcher, ...argv], { env: withSocket, cwd, signal, output });
    } finally {
      tools.close();
    }
  }

  /** Deletes the files of units that are gone from machines that stay. */
  keepOnly(isPresent: (unit: string) => boolean): void {
    for (const [unit, files] of this.#files) {
      if (isPresent(unit)) continue;
      this.#files.delete(unit);
      files.remove();
    }
  }
}
