import type { Charm } from "../../juju/index.ts";
import { FakeHost } from "../host/fake-host.ts";
import { runStep } from "../juju/agent.ts";
import { mapValues } from "../juju/data.ts";
import type { ActionResults, Driver, Execution, LogEntry } from "../juju/driver.ts";
import { JujuError } from "../juju/errors.ts";
import type { Data } from "../juju/state.ts";
import { World } from "../juju/world.ts";
import { execute, type Report } from "../model/execute.ts";
import { Continuity } from "./continuity.ts";
import type { HarnessEvent } from "./events.ts";
import { loadScene, readScene } from "./scene.ts";
import { stage } from "./stage.ts";
import { type GoalStateOverride, InconsistentState, type OutputState, type State } from "./state.ts";

export interface HarnessOptions {
  /** `<the charm's name>/0` by default. */
  readonly unit?: string;
  readonly host?: FakeHost;
  /** Juju's, such as `3.6.11`, the default, or `4.0.5`. */
  readonly version?: string;
  /**
   * The object in whose fields the host's fake daemons keep their state. What the charm has observed then lasts until
   * that changes. Without it, a charm on a host that has such fakes observes afresh in each run.
   */
  readonly daemons?: object;
}

export interface HarnessResult extends Omit<Report, "cause"> {
  readonly state: OutputState;
  readonly host: FakeHost;
  /** What an action set. */
  readonly results: ActionResults;
  /** An action's `action-log` lines. */
  readonly progress: readonly string[];
  /** Whether the hook asked for a reboot. The harness carries none out. */
  readonly reboots: boolean;
  /** What `juju debug-log` would show. */
  readonly debugLog: readonly LogEntry[];
}

/** An action called `action-fail`, with this message. What it wrote was still committed. */
export class ActionFailed extends Error {
  override readonly name = "ActionFailed";

  constructor(
    message: string,
    readonly result: HarnessResult,
  ) {
    super(message);
  }
}

const MODEL_UUID = "00000000-0000-4000-8000-000000000000";

function withGoalState(execution: Execution, { units, relations }: GoalStateOverride): Execution {
  const goals = (statuses: Data) => mapValues(statuses, (status) => ({ status, since: "2026-01-01 00:00:00Z" }));
  const given = { ...(units && { units: goals(units) }), ...(relations && { relations: mapValues(relations, goals) }) };
  return {
    ...execution,
    call(tool, ...rest) {
      if (tool !== "goal-state") return execution.call(tool, ...rest);
      const result = execution.call(tool, ["--format=json"]);
      return { ...result, stdout: `${JSON.stringify({ ...JSON.parse(result.stdout), ...given })}\n` };
    },
  };
}

function consistent<T>(load: () => T): T {
  try {
    return load();
  } catch (error) {
    throw error instanceof JujuError ? new InconsistentState(error.message) : error;
  }
}

/** Runs one hook or action of a charm: state in, event, state out. The machine lasts from one run to the next. */
export class Harness {
  readonly host: FakeHost;
  readonly unit: string;
  readonly #charm: Charm;
  readonly #version: string | undefined;
  readonly #continuity: Continuity;
  #runs = 0;

  constructor(charm: Charm, options: HarnessOptions = {}) {
    const { unit = `${charm.description.metadata.name}/0`, host, version, daemons } = options;
    this.#charm = charm;
    this.#version = version;
    this.unit = unit;
    this.host = host ?? new FakeHost({ hostname: unit.replace("/", "-") });
    this.#continuity = new Continuity(this.host, daemons);
  }

  /** Rejects with the charm's own error if it fails, or with Juju's reason if the commit is refused. */
  async run(event: HarnessEvent, state: State = {}): Promise<HarnessResult> {
    const { host } = this;
    let report: Report | undefined;
    let reboots = false;
    const driver: Driver = {
      reboot() {
        reboots = true;
      },
      run: async (execution) => {
        const { goalState } = state;
        const staged = goalState ? withGoalState(execution, goalState) : execution;
        this.#continuity.forgetWhatChanged(execution.env.JUJU_CHARM_DIR ?? "", given, job.hook);
        const outcome = await execute(host, this.#charm, staged);
        report = outcome.report;
        return outcome;
      },
      deliverResource(_, content, path) {
        if (host.disk.read(path) !== content) host.disk.write(path, content);
      },
    };
    const now = () => host.clock.now();
    const world = new World(driver, { seed: this.#runs++, uuid: MODEL_UUID, version: this.#version, now });
    const scene = consistent(() => loadScene(world, this.#charm.description, this.unit, state));
    const given = readScene(scene);
    const job = consistent(() => stage(scene, event));
    const { exit, error } = await runStep(world, scene.unit, job);
    if (exit !== 0 || !report) throw report?.cause ?? new JujuError(error ?? `exit status ${exit}`);

    const { cause: _, ...activity } = report;
    const { "return-code": __, ...results } = job.task.results;
    const progress = job.task.log.map(({ message }) => message);
    const output = readScene(scene, job.hook);
    const result = { ...activity, state: output, host, results, progress, reboots, debugLog: world.logs };
    this.#continuity.note(result.state, job.hook);
    if (job.task.status === "failed") throw new ActionFailed(job.task.message, result);
    return result;
  }
}
