import { type Action, defineAction } from "./action.ts";
import type { Context } from "./context.ts";
import type { Checks } from "./doctor/exam.ts";

/** `doctor`, and `reconcile`, which is its most common advice. `load` keeps the checks out of every hook. */
export function doctorActionsOf<C extends Context>(
  load: () => Promise<{ checks: Checks<C> }>,
): Record<"doctor" | "reconcile", Action<C>> {
  return {
    doctor: defineAction({
      description:
        "Check this unit, and show each fault with its cause and the command that mends it. It changes nothing and shows no secret.",
      readOnly: true,
      async run(context: C) {
        const { diagnose } = await import("./doctor/report.ts");
        return diagnose(context, (await load()).checks);
      },
    }),
    reconcile: defineAction({
      description: "Do now what every hook does, with nothing taken from earlier ones: put right whatever has drifted.",
      reconcile: true,
      run: async () => undefined,
    }),
  };
}
