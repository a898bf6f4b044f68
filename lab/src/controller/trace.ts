import type { RunRecord } from "../../../src/testing/juju/index.ts";
import type { Machine } from "../machines/index.ts";

export interface TraceLine extends Omit<RunRecord, "commits"> {
  /** How many changes it committed to Juju. */
  readonly writes: number;
  readonly ms: number;
  /** The services that systemd started or restarted while the hook ran. */
  readonly restarts: readonly string[];
}

/** When and where a hook ran, as `Date.now()` counts. */
export interface Span {
  readonly machine: string;
  readonly start: number;
  readonly end: number;
}

interface Entry extends Span {
  readonly record: RunRecord;
  restarts?: string[];
}

/** Every finished hook. Journals are read only when needed, so that tracing costs a hook nothing. */
export class Trace {
  readonly #entries: Entry[] = [];

  add(record: RunRecord, span: Span): void {
    this.#entries.push({ record, ...span });
  }

  /** Call this before `lines`, and before a machine's journal goes out of reach. */
  async readJournal(machine: Pick<Machine, "name" | "serviceStarts">): Promise<void> {
    const unread = this.#entries.filter((entry) => entry.machine === machine.name && !entry.restarts);
    if (!unread[0]) return;
    const starts = await machine.serviceStarts(unread[0].start);
    for (const entry of unread) {
      entry.restarts = starts.filter(({ at }) => entry.start <= at && at <= entry.end).map(({ unit }) => unit);
    }
  }

  /** The hooks that had ended by `time`, in the order that they began. */
  lines(time: number): TraceLine[] {
    return this.#entries
      .filter(({ end }) => end <= time)
      .map(({ record: { commits, ...record }, start, end, restarts = [] }) => ({
        ...record,
        writes: commits,
        ms: end - start,
        restarts,
      }))
      .sort((left, right) => left.seq - right.seq);
  }
}
