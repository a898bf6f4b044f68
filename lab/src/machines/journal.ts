import * as v from "valibot";

/** systemd's catalogue id for "a start job for a unit has finished successfully". */
const UNIT_STARTED = "39f53479d3a045ac8e11786248231fbf";

export interface ServiceStart {
  /** Such as `snap.kubelet.daemon.service`. */
  readonly unit: string;
  /** Milliseconds since the epoch, as `Date.now()` counts them. */
  readonly at: number;
}

const Entry = v.object({ UNIT: v.string(), _SOURCE_REALTIME_TIMESTAMP: v.string() });

/** Waits for the journal to catch up, then prints PID 1's records of starts. */
export function queryStarts(since: number): string[] {
  const query = ["--quiet", "--output=json", `--since=@${Math.floor(since / 1000)}`, "_PID=1"];
  return ["sh", "-c", 'journalctl --sync && exec journalctl "$@"', "sh", ...query, `MESSAGE_ID=${UNIT_STARTED}`];
}

/** Leaves out mounts and scopes: snapd starts one of those for every command that it runs. */
export function parseStarts(output: string, since: number, until: number): ServiceStart[] {
  return output
    .split("\n")
    .filter((line) => line !== "")
    .map((line) => v.parse(Entry, JSON.parse(line)))
    .map((entry) => ({ unit: entry.UNIT, at: Math.floor(Number(entry._SOURCE_REALTIME_TIMESTAMP) / 1000) }))
    .filter(({ unit, at }) => unit.endsWith(".service") && since <= at && at <= until);
}
