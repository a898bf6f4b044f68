import * as v from "valibot";
import { SetupError } from "./command.ts";
import { type Daemon, retireDaemon } from "./daemon.ts";
import { EXECUTABLE, ensureAbsent, type FileSpec, PRIVATE, PUBLIC } from "./files.ts";
import type { Host } from "./host.ts";
import { RECORDS, StoredRecord } from "./record.ts";
import { unitFile, unitPath } from "./systemd.ts";

export interface Program {
  /** As in the charm's `programs`. */
  readonly name: string;
  readonly unit: string;
  readonly description: string;
  /** Written as JSON to a private file, whose path is the program's one argument. */
  readonly settings: unknown;
  readonly nodeFlags?: readonly string[];
  /** Who runs it and may read its settings, as made by `ensureUser`. Root by default. */
  readonly user?: string;
}

const homeOf = (name: string) => `/opt/charm-programs/${name}`;

export const settingsPathOf = (name: string): string => `${homeOf(name)}/settings.json`;

/**
 * One of the charm's programs, as the machine is to have it. It gets its own copy of the program and of Node, since a
 * refresh replaces the charm directory under it and removing the unit deletes that.
 */
export function installedProgram(host: Host, charmDir: string, program: Omit<Program, "unit" | "description">) {
  const { name, settings, nodeFlags = [], user } = program;
  const home = homeOf(name);
  const shipped = (path: string) => {
    const content = host.files.read(`${charmDir}/${path}`);
    if (content === undefined) throw new SetupError(`The charm is incomplete, it has no ${path}: refresh it`);
    return content;
  };
  const node = `${home}/node`;
  const nodeDigest = shipped("bin/node.sha256");
  const script: FileSpec = { path: `${home}/${name}.cjs`, content: shipped(`lib/${name}.cjs`), mode: PUBLIC };
  const content = JSON.stringify(settings);
  const config: FileSpec = { path: settingsPathOf(name), content, mode: PRIVATE, ...(user && { owner: user }) };
  function copyNode(): void {
    const copied = new StoredRecord(host.files, `${RECORDS}/programs/${name}.json`, 1, v.string());
    if (copied.read() === nodeDigest && host.files.stat(node)) return;
    copied.remove();
    host.files.copy(`${charmDir}/bin/node`, node, EXECUTABLE);
    copied.write(nodeDigest);
  }
  return { files: [script, config], command: [node, ...nodeFlags, script.path, config.path], nodeDigest, copyNode };
}

/** The daemon that runs one of the charm's programs. */
export function programDaemon(host: Host, charmDir: string, program: Program): Daemon {
  const { unit, description, user } = program;
  const { files, command, nodeDigest, copyNode } = installedProgram(host, charmDir, program);
  const service = unitFile(unit, {
    Unit: { Description: description, After: "network.target", StartLimitIntervalSec: 0 },
    Service: {
      ExecStart: command,
      Restart: "always",
      RestartSec: 1,
      NoNewPrivileges: "yes",
      ...(user && { User: user }),
    },
    Install: { WantedBy: "multi-user.target" },
  });
  return { unit, files: [...files, service], settings: nodeDigest, configure: async () => copyNode() };
}

/** Whether the unit is still the one that `programDaemon` wrote, and not another of that name. */
export const runsProgram = ({ files }: Host, name: string, unit: string): boolean =>
  files.read(unitPath(unit))?.includes(homeOf(name)) ?? false;

/** Stops the program and deletes it, if it is there. */
export async function removeProgram(host: Host, name: string, unit: string): Promise<void> {
  if (!host.files.stat(homeOf(name))) return;
  await retireDaemon(host, unit);
  ensureAbsent(host.files, unitPath(unit));
  ensureAbsent(host.files, homeOf(name));
}
