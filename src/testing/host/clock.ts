import type { Clock } from "../../machine/host.ts";

/** Time that passes only when someone sleeps or a test advances it. Hosts may share one. */
export class VirtualClock implements Clock {
  #ms: number;

  constructor(start = new Date("2026-01-01T00:00:00Z")) {
    this.#ms = start.getTime();
  }

  now(): Date {
    return new Date(this.#ms);
  }

  advance(ms: number): void {
    this.#ms += ms;
  }

  async sleep(ms: number): Promise<void> {
    this.advance(ms);
  }
}
