const FIRST_DELAY_MS = 5_000;
const LONGEST_DELAY_MS = 300_000;
const JITTER = 0.2;

/** Juju's automatic retries of a failed hook: without limit, from 5 seconds, doubling up to 5 minutes. */
export class Retries {
  readonly #waiting = new Map<string, { readonly failures: number; readonly timer: NodeJS.Timeout }>();
  readonly #retry: (unit: string) => void;

  constructor(retry: (unit: string) => void) {
    this.#retry = retry;
  }

  failed(unit: string): void {
    const failures = this.#waiting.get(unit)?.failures ?? 0;
    this.forget(unit);
    const jitter = failures === 0 ? 1 : 1 + JITTER * (2 * Math.random() - 1);
    const delay = Math.min(FIRST_DELAY_MS * 2 ** failures * jitter, LONGEST_DELAY_MS);
    this.#waiting.set(unit, { failures: failures + 1, timer: setTimeout(() => this.#retry(unit), delay) });
  }

  forget(unit: string): void {
    clearTimeout(this.#waiting.get(unit)?.timer);
    this.#waiting.delete(unit);
  }
}
