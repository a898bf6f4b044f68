import type { Clock } from "./host.ts";

const INTERVAL_MS = 250;

/** Tries until `attempt` gives something truthy. Resolves to undefined at the deadline, which every wait must have. */
export async function poll<T>(
  clock: Clock,
  timeoutMs: number,
  attempt: () => Promise<T | undefined | false>,
): Promise<T | undefined> {
  const deadline = clock.now().getTime() + timeoutMs;
  for (let pause = INTERVAL_MS; ; pause = Math.min(pause * 1.2, 4 * INTERVAL_MS)) {
    const result = await attempt();
    if (result) return result;
    if (clock.now().getTime() >= deadline) return undefined;
    await clock.sleep(Math.round(pause));
  }
}
