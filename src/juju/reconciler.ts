import type { AnyContext, Step } from "./context.ts";
import { oncePer } from "./model/memo.ts";
import { asUnmet, isSetback, mostUrgent, type Status, Unmet } from "./status.ts";

/** Runs steps, each at most once, and makes one status out of all that they report. */
export class Reconciler {
  readonly context: AnyContext;
  /** What the steps have left for the end. */
  readonly lastSteps: Step<AnyContext>[] = [];
  readonly #offers = new Set<Status | Unmet>();

  constructor(base: Omit<AnyContext, "need" | "want" | "report" | "later">) {
    const report = (offer: Status | Unmet) => void this.#offers.add(offer);
    const need = oncePer(async (step: Step<AnyContext>) => {
      try {
        return await step(this.context);
      } catch (error) {
        if (!isSetback(error)) throw error;
        const failure = asUnmet(error);
        // A step that needed a stopped one has nothing to add.
        if (!this.#offers.has(failure)) {
          report(failure);
          base.log.debug({ step: step.name }, failure.message);
        }
        throw failure;
      }
    }) as AnyContext["need"];

    const want: AnyContext["want"] = (step) =>
      need(step).catch((error) => {
        if (error instanceof Unmet) return undefined;
        throw error;
      });

    this.context = { ...base, need, want, report, later: (step) => void this.lastSteps.push(step) };
  }

  /** Resolves to whether every step finished. One that is stopped does not keep the next from running. */
  async run(steps: readonly Step<AnyContext>[]): Promise<boolean> {
    let finished = true;
    for (const step of steps) {
      try {
        await this.context.need(step);
      } catch (error) {
        if (!(error instanceof Unmet)) throw error;
        finished = false;
      }
    }
    return finished;
  }

  get status(): Status {
    return mostUrgent([...this.#offers].map((offer) => (offer instanceof Unmet ? offer.status : offer)));
  }

  get unmet(): Unmet[] {
    return [...this.#offers].filter((offer) => offer instanceof Unmet);
  }
}
