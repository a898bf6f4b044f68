import type { Snapshot } from "../controller/api.ts";
import { describeUnit } from "./waiting.ts";

export function progress(message: string): void {
  const seconds = Math.floor(process.uptime());
  console.error(`[${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}] ${message}`);
}

/** A watcher for `waitUntil`, which prints each status that is new. */
export function showChanges(): (snapshot: Snapshot) => void {
  const shown = new Map<string, string>();
  return ({ units }) => {
    for (const unit of units) {
      const line = describeUnit(unit);
      if (shown.get(unit.id) !== line && unit.agent.status !== "allocating") progress(line);
      shown.set(unit.id, line);
    }
  };
}
