import { type Command, Option } from "commander";
import { commaSeparated } from "../client/command-line.ts";
import { controller } from "../client/controller.ts";
import type { TaskReport } from "../controller/tasks.ts";
import { actionParameters, commandString, duration, type ParameterFlags } from "./arguments.ts";
import { type Formatted, formatOption, keyed, modelCommand, print, unlessEmpty } from "./command.ts";

interface TaskFlags extends Formatted {
  readonly wait: number;
}

interface ExecFlags extends TaskFlags {
  readonly unit?: string[];
  readonly application?: string[];
  readonly machine?: string[];
  readonly all?: boolean;
}

const UNIT_NAME = /^[a-z][a-z0-9-]*\/(\d+|leader)$/;

const waitOption = (preset: string) =>
  new Option("--wait <duration>", "how long to wait").argParser(duration).default(duration(preset), preset);
const goTime = (time: Date) => `${time.toISOString().slice(0, 19).replace("T", " ")} +0000 UTC`;
const nameOf = ({ receiver }: TaskReport) => ("unit" in receiver ? receiver.unit : receiver.machine);

function taskDocument({ id, receiver, status, message, results, log, enqueued, completed }: TaskReport) {
  return {
    id,
    log: unlessEmpty(log.map(({ time, message }) => `${goTime(time)} ${message}`)),
    message: unlessEmpty(message),
    results,
    status,
    timing: { completed: completed && goTime(completed), enqueued: goTime(enqueued) },
    ...receiver,
  };
}

function printPlain(task: TaskReport, isOneOfMany: boolean): void {
  const { "return-code": _, stdout = "", stderr = "", ...results } = task.results;
  if (isOneOfMany) console.log(`${nameOf(task)}:`);
  for (const { time, message } of task.log) console.error(`${time.toISOString().slice(11, 19)} ${message}`);
  if (task.status === "failed") console.error(`Action id ${task.id} failed: ${task.message}`);
  if (unlessEmpty(results)) print(results, "yaml");
  process.stdout.write(`${stdout}`);
  process.stderr.write(`${stderr}`);
}

/** As in Juju, only an exit code fails the command: after `action-fail`, it is the task's status that tells. */
function report(tasks: readonly TaskReport[], format: string): void {
  const ended = tasks.filter(({ completed }) => completed);
  if (format === "plain") for (const task of ended) printPlain(task, tasks.length > 1);
  else if (ended.length > 0)
    print(
      keyed(ended, (task) => [nameOf(task), taskDocument(task)]),
      format,
    );

  const late = tasks
    .filter(({ completed }) => !completed)
    .map(({ receiver }) => Object.entries(receiver).flat().join(" "));
  if (late.length > 0) throw new Error(`timed out waiting for results from: ${late.join(", ")}`);
  const failed = tasks.filter(({ results }) => results["return-code"]);
  if (failed.length === 0) return;
  const lines = failed.map(({ id, results }) => ` - id "${id}" with return code ${results["return-code"]}`);
  throw new Error([`the following task${failed.length > 1 ? "s" : ""} failed:`, ...lines].join("\n"));
}

async function run(words: string[], flags: TaskFlags & ParameterFlags): Promise<void> {
  const count = words.findIndex((word) => !UNIT_NAME.test(word));
  if (count === 0) throw new Error(`invalid unit name "${words[0]}"`);
  const [action, ...pairs] = count < 0 ? [] : words.slice(count);
  if (!action) throw new Error("no action specified");
  const parameters = actionParameters(pairs, flags);
  report(await controller.runAction(words.slice(0, count), action, parameters, flags.wait), flags.format);
}

async function exec(words: string[], flags: ExecFlags): Promise<void> {
  const { unit = [], application = [], machine = [], all } = flags;
  const isTargeted = unit.length + application.length + machine.length > 0;
  if (all && isTargeted) throw new Error("You cannot specify --all and individual machines, applications or units");
  if (!all && !isTargeted) {
    throw new Error("You must specify a target, either through --all, --machine, --application or --unit");
  }
  const applications = await Promise.all(application.map((name) => controller.application(name)));
  const units = [...unit, ...applications.flatMap(({ units }) => units)];
  const machines = all ? (await controller.snapshot()).machines.map(({ id }) => id) : machine;
  report(await controller.exec({ units, machines }, commandString(words), flags.wait), flags.format);
}

async function resolved(units: string[], { all, retry }: { all?: boolean; retry: boolean }): Promise<void> {
  if (Boolean(all) === units.length > 0) throw new Error("specify either units or --all");
  const failed = (await controller.snapshot()).units.filter(({ failedHook }) => failedHook).map(({ id }) => id);
  for (const unit of all ? failed : units) await controller.resolved(unit, { retry });
}

export function addTaskCommands(program: Command): void {
  modelCommand(program, "run <words...>", "Run an action")
    .usage("[options] <unit>... <action> [key=value...]")
    .option("--params <file>", "a YAML file of parameters")
    .option("--string-args", "take values as text, not as YAML")
    .addOption(waitOption("60s"))
    .addOption(formatOption("plain"))
    .action(run);

  modelCommand(program, "exec <command...>", "Run a command as root; on a unit, with hook tools")
    .option("-u, --unit <units>", "run on these units", commaSeparated)
    .option("-a, --application <applications>", "run on all their units", commaSeparated)
    .option("--machine <machines>", "run on these machines", commaSeparated)
    .option("--all", "run on every machine")
    .addOption(waitOption("5m"))
    .addOption(formatOption("plain"))
    .action(exec);

  modelCommand(program, "resolved [units...]", "Retry a failed hook now")
    .alias("resolve")
    .option("--all", "every unit that is in error")
    .option("--no-retry", "skip the hook instead")
    .action(resolved);
}
