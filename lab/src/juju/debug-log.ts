import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { LogEntry } from "../../../src/testing/juju/index.ts";
import { repeated, wholeNumber } from "../client/command-line.ts";
import { controller } from "../client/controller.ts";
import { unitTag } from "../controller/unit-files.ts";
import { modelCommand } from "./command.ts";

const LEVELS = ["TRACE", "DEBUG", "INFO", "WARNING", "ERROR"];
const RECENT_LINES = 10;
const POLL_MS = 250;

interface LogFlags {
  readonly include?: string[];
  readonly exclude?: string[];
  readonly level?: string;
  readonly lines?: number;
  readonly limit?: number;
  readonly replay?: boolean;
  readonly tail?: boolean;
}

/** A name is a unit, its tag or an application, and may end in `*`. */
function isNamed(unit: string, name: string): boolean {
  const forms = [unit, unitTag(unit), unit.replace(/\/.*/, "")];
  return forms.some((form) => (name.endsWith("*") ? form.startsWith(name.slice(0, -1)) : form === name));
}

function logLines(entries: readonly LogEntry[], { include, exclude = [], level = "TRACE" }: LogFlags): string[] {
  const hidden = LEVELS.slice(0, LEVELS.indexOf(level));
  return entries
    .filter(({ unit }) => include?.some((name) => isNamed(unit, name)) ?? true)
    .filter(({ unit, level }) => !exclude.some((name) => isNamed(unit, name)) && !hidden.includes(level))
    .map(({ unit, time, level, module, message }) => {
      return `${unitTag(unit)}: ${time.toISOString().slice(11, 19)} ${level} ${module} ${message}\n`;
    });
}

async function debugLog(flags: LogFlags): Promise<void> {
  const { limit, lines, replay } = flags;
  const follows = limit === undefined && (flags.tail ?? process.stdout.isTTY);
  let { entries, next } = await controller.logs(0);
  const past = logLines(entries, flags);
  // Zero means no bound.
  const shown = replay ? past.slice(0, limit || undefined) : past.slice(-(limit ?? lines ?? RECENT_LINES));
  process.stdout.write(shown.join(""));
  while (follows) {
    await sleep(POLL_MS);
    ({ entries, next } = await controller.logs(next));
    process.stdout.write(logLines(entries, flags).join(""));
  }
}

export function addDebugLogCommand(program: Command): void {
  modelCommand(program, "debug-log", "Show what units have logged")
    .option("-i, --include <name>", "only this unit or application", repeated)
    .option("-x, --exclude <name>", "not this unit or application", repeated)
    .addOption(new Option("-l, --level <level>", "the lowest level to show").choices(LEVELS))
    .option("-n, --lines <count>", `start this many lines back (default: ${RECENT_LINES})`, wholeNumber)
    .option("--limit <count>", "show this many lines, or all if 0, and stop", wholeNumber)
    .option("--replay", "start from the beginning")
    .option("--tail", "wait for more (default: on a terminal)")
    .option("--no-tail", "stop at the end")
    .action(debugLog);
}
