/** The other end of stopwatch.c. */
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onHost } from "../../lab/src/controller/agents.ts";
import { unitTag } from "../../lab/src/controller/unit-files.ts";
import { type Machine, SHARED_DIR } from "../../lab/src/machines/index.ts";

const FOLDER = join(SHARED_DIR, "bench");
const PROGRAM = join(FOLDER, "stopwatch");
const REPORT = join(FOLDER, "report");
const EMPTY_SCRIPT = join(FOLDER, "empty.cjs");

export interface Timing {
  readonly ms: number;
  /** Of the process, or of its largest child. */
  readonly peakMiB: number;
  /** The command line of each process that it started, at any depth. */
  readonly processes: readonly string[];
}

export function parseReport(report: string): Timing {
  const [, microseconds, kibibytes] = /^ended (\d+) (\d+)$/m.exec(report) ?? [];
  if (!microseconds) throw new Error("The stopwatch's report is incomplete.");
  const processes = Array.from(report.matchAll(/^started (.*)$/gm), ([, line = ""]) => line.trim());
  return { ms: Number(microseconds) / 1000, peakMiB: Number(kibibytes) / 1024, processes };
}

export class Stopwatch {
  /** `program` is stopwatch.c, compiled. */
  constructor(private readonly program: string) {}

  /** `run` must start its process through the launcher that it is given. */
  async time<T>(machine: Machine, run: (launcher: string[]) => Promise<T>): Promise<[T, Timing]> {
    if (!existsSync(onHost(machine, PROGRAM))) {
      mkdirSync(onHost(machine, FOLDER), { recursive: true });
      writeFileSync(onHost(machine, EMPTY_SCRIPT), "");
      copyFileSync(this.program, onHost(machine, PROGRAM));
    }
    rmSync(onHost(machine, REPORT), { force: true });
    const result = await run([PROGRAM, REPORT]);
    return [result, parseReport(readFileSync(onHost(machine, REPORT), "utf8"))];
  }

  /** An empty script, on the Node that a unit's charm carries. */
  async timeEmptyScript(machine: Machine, unit: string): Promise<Timing> {
    const run = (launcher: string[]) => machine.run([...launcher, nodeOf(unit), EMPTY_SCRIPT], { unattended: true });
    return (await this.time(machine, run))[1];
  }
}

export const nodeOf = (unit: string): string => join(SHARED_DIR, "agents", unitTag(unit), "charm/bin/node");
