import { Agents } from "../../lab/src/controller/agents.ts";
import type { Machine } from "../../lab/src/machines/index.ts";
import { CONTROL_PLANE } from "../../lab/src/names.ts";
import type { Execution, Outcome } from "../../src/testing/juju/index.ts";
import { clearAudit, enableAudit, readAudit } from "./audit.ts";
import type { Stopwatch, Timing } from "./stopwatch.ts";
import { watchingTools } from "./tool-calls.ts";

/** A lab machine starts this every minute, whatever hooks do. */
const UNRELATED_SERVICE = "systemd-timedated.service";

export interface MeasuredHook extends Timing {
  readonly unit: string;
  readonly hook: string;
  readonly exit: number;
  readonly relationBytes: number;
  readonly requests: readonly string[];
  readonly restarts: readonly string[];
}

interface Entry {
  readonly machine: Machine;
  readonly start: number;
  readonly end: number;
  readonly hook: Omit<MeasuredHook, "requests" | "restarts">;
}

/** The lab's agents, which can also measure hooks. They then run one at a time, so that none slows another. */
export class MeteredAgents extends Agents {
  readonly #stopwatch: Stopwatch;
  readonly #apiServers = new Set<Machine>();
  #entries: Entry[] | undefined;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(hookTool: string, stopwatch: Stopwatch) {
    super(hookTool);
    this.#stopwatch = stopwatch;
  }

  override async run(machine: Machine, execution: Execution): Promise<Outcome> {
    if (execution.unit.startsWith(`${CONTROL_PLANE}/`) && !this.#apiServers.has(machine)) {
      await enableAudit(machine);
      this.#apiServers.add(machine);
    }
    const entries = this.#entries;
    if (!entries)
      return super.run(
        machine,
        watchingTools(machine, execution, () => {}),
      );
    const outcome = this.#turn.then(() => this.#measure(machine, execution, entries));
    this.#turn = outcome.catch(() => {});
    return outcome;
  }

  async startMeasuring(): Promise<void> {
    await Promise.all([...this.#apiServers].map(clearAudit));
    this.#entries = [];
  }

  /** The hooks since `startMeasuring`. Logs are read only now, so that reading them costs no hook anything. */
  async stopMeasuring(): Promise<MeasuredHook[]> {
    const entries = this.#entries ?? [];
    this.#entries = undefined;
    const since = entries[0]?.start ?? Date.now();
    const machines = [...new Set(entries.map(({ machine }) => machine))];
    const [requests, starts] = await Promise.all([
      Promise.all([...this.#apiServers].map(readAudit)),
      Promise.all(machines.map((machine) => machine.serviceStarts(since))),
    ]);
    return entries.map(({ machine, start, end, hook }) => {
      const isDuring = ({ at }: { at: number }) => start <= at && at <= end;
      return {
        ...hook,
        requests: requests
          .flat()
          .filter(isDuring)
          .map(({ line }) => line),
        restarts: (starts[machines.indexOf(machine)] ?? [])
          .filter(isDuring)
          .map(({ unit }) => unit)
          .filter((unit) => unit !== UNRELATED_SERVICE),
      };
    });
  }

  async #measure(machine: Machine, execution: Execution, entries: Entry[]): Promise<Outcome> {
    let relationBytes = 0;
    const watched = watchingTools(machine, execution, (bytes) => (relationBytes += bytes));
    const start = Date.now();
    const [outcome, timing] = await this.#stopwatch.time(machine, (launcher) => super.run(machine, watched, launcher));
    const hook = { ...timing, unit: execution.unit, hook: execution.name, exit: outcome.code, relationBytes };
    entries.push({ machine, start, end: Date.now(), hook });
    return outcome;
  }
}
