import { reasonOf } from "../../machine/messages.ts";
import { commit } from "./commit.ts";
import { HookContext } from "./context.ts";
import type { Execution, Outcome, RunRecord } from "./driver.ts";
import { environment } from "./environment.ts";
import { JujuError } from "./errors.ts";
import { powerOff, powerOn } from "./machines.ts";
import type { Hook, Job, Machine, Unit } from "./state.ts";
import { callTool } from "./tools/index.ts";
import type { World } from "./world.ts";

const KILLED = 137;
const REJECTED = "cannot apply changes";
const AGENT_LOG = "juju.worker.uniter.operation";
const MAINTENANCE = new Map([
  ["stop", "stopping charm software"],
  ["remove", "cleaning up prior to charm deletion"],
]);

/** What Juju does by itself before a lifecycle hook that the resolver chose. */
function prepare(world: World, unit: Unit, hook: Hook): void {
  const installing = hook.name === "install" && !unit.agent.statusSet;
  const message = installing ? "installing charm software" : MAINTENANCE.get(hook.name);
  if (message) unit.status = world.status("maintenance", message);
  if (hook.name === "upgrade-charm") unit.charm = unit.application.charm;
}

function tryCommit(context: HookContext): string | undefined {
  try {
    commit(context);
    return undefined;
  } catch (error) {
    if (error instanceof JujuError) return `${REJECTED}: ${error.message}`;
    throw error;
  }
}

/** `action-fail` has the last word only if the process then exits 0. `error` is Juju's own reason for a failure. */
function whyActionFailed({ actionFailure }: HookContext, { code }: Outcome, error: string | undefined): string {
  if (code !== 0 || (error && !error.startsWith(REJECTED))) return error ?? `exit status ${code}`;
  return actionFailure ?? (error ? "committing requested changes failed" : "");
}

function finishJob(job: Job, context: HookContext, outcome: Outcome, exit: number, error: string | undefined): void {
  const { task, kind, finish } = job;
  task.results["return-code"] = exit;
  if (outcome.stdout) task.results.stdout = outcome.stdout;
  const rejection = kind === "action" && error?.startsWith(REJECTED) ? error : "";
  const stderr = [outcome.stderr, rejection].filter(Boolean).join("\n");
  if (stderr) task.results.stderr = stderr;
  if (kind === "action") task.message = whyActionFailed(context, outcome, error);
  // A command that ran has completed, whatever its exit code.
  else task.message = error ?? (exit === 0 || kind === "exec" ? "" : `exit status ${exit}`);
  task.status = task.message === "" ? "completed" : "failed";
  finish();
}

export function reboot(world: World, machine: Machine): void {
  powerOff(world, machine, true);
  if (world.driver.reboot) world.driver.reboot(machine.id);
  else powerOn(world, machine);
}

/** An agent that starts up inside a relation takes it that `-created` has run, though it enters before that hook. */
export function restartAgent(world: World, unit: Unit): void {
  const { lock } = unit.machine;
  if (lock?.unit === unit) lock.abort.abort("the agent restarted");
  for (const membership of unit.memberships.values()) {
    membership.created = true;
    membership.cache.clear();
  }
  world.wake(unit);
}

/** Runs one hook, action or command under the machine's lock, which it takes before it returns. */
export async function runStep(world: World, unit: Unit, step: Hook | Job): Promise<RunRecord> {
  const { agent, machine } = unit;
  const [job, hook] = "task" in step ? [step, step.hook] : [undefined, step];
  const kind = job?.kind ?? "hook";
  const seq = world.next("run") + 1;
  const abort = new AbortController();
  machine.lock = {
    unit,
    name: kind === "hook" ? `${hook.name} hook` : `action ${kind === "exec" ? "juju-exec" : hook.name}`,
    abort,
  };
  agent.hasRun = true;
  if (job) {
    agent.jobs.shift();
    job.task.status = "running";
  } else {
    agent.retry = undefined;
    prepare(world, unit, hook);
  }
  world.announce();

  const context = new HookContext(world, unit, hook, kind === "action" ? job : undefined);
  const env = environment(world, unit, kind, hook, seq);
  let tools = 0;
  const execution: Execution = {
    unit: unit.id,
    machine: machine.id,
    kind,
    name: hook.name,
    charm: unit.charm.description,
    env,
    signal: abort.signal,
    call: (tool, argv, stdin = "", readFile = () => undefined) => {
      if (abort.signal.aborted || machine.lock?.abort !== abort) {
        return {
          code: 1,
          stdout: "",
          stderr: `ERROR bad request: expected context id, got "${env.JUJU_CONTEXT_ID}"\n`,
        };
      }
      tools += 1;
      const result = callTool(context, tool, argv, stdin, readFile);
      if (context.reboot === "now") abort.abort("the charm asked for a reboot");
      return result;
    },
    output: (stream, line) => {
      const module = `unit.${unit.name}.${kind === "exec" ? "juju-exec" : hook.name}`;
      world.log(unit, stream === "stdout" ? "DEBUG" : "WARNING", module, line);
    },
  };

  let outcome: Outcome = { code: 1 };
  let error: string | undefined;
  try {
    outcome = await world.driver.run(execution);
  } catch (cause) {
    error = `cannot run "${hook.name}": ${reasonOf(cause)}`;
  }
  // `juju-reboot --now` kills the process too, but its writes are kept and a hook runs again after the boot.
  const again = context.reboot === "now" && machine.power === "on";
  const killed = abort.signal.aborted && !again;
  if (killed) error = `killed: ${abort.signal.reason}`;
  else if (outcome.code === 0 || again) error = tryCommit(context);
  const exit = killed ? KILLED : again || outcome.code === 0 ? Number(error !== undefined) : outcome.code;

  machine.lock = undefined;
  if (kind === "hook" && exit !== 0) {
    agent.failed = hook;
    world.log(unit, "ERROR", AGENT_LOG, `hook "${hook.name}" failed: ${error ?? `exit status ${exit}`}`);
  } else if (kind === "hook" && again) {
    agent.retry = hook;
  } else if (kind === "hook") {
    hook.handled?.();
    world.log(unit, "INFO", AGENT_LOG, `ran "${hook.name}" hook (via hook dispatching script: dispatch)`);
  }
  if (job) finishJob(job, context, outcome, exit, error);
  if (context.reboot && exit === 0) reboot(world, machine);
  world.wakeAll(machine.units);
  const { commits } = context;
  return { seq, unit: unit.id, kind, hook: hook.name, exit, tools, commits, ...(error === undefined ? {} : { error }) };
}
