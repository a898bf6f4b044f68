/** A change that has failed on this unit is not tried again in every hook, only when there is cause to. */
import * as v from "valibot";
import { fingerprint } from "../../machine/fingerprint.ts";
import { SECOND_TRY_MS } from "../../machine/trial.ts";
import type { Context } from "../context.ts";

export const refusalSchema = v.object({
  change: v.string(),
  /** For the status. */
  cause: v.string(),
  /** The files that it failed over, and how they were. */
  files: v.array(v.string()),
  edition: v.string(),
  until: v.optional(v.number()),
});
export type Refusal = v.InferOutput<typeof refusalSchema>;

const editionOf = ({ host }: Context, files: readonly string[]) => fingerprint(files.map(host.files.stat, host.files));

/** `isDoubtful` gives it another try after some minutes. */
export function refuse(
  context: Context,
  change: string,
  cause: string,
  isDoubtful: boolean,
  files: string[] = [],
): Refusal {
  const until = isDoubtful ? context.host.clock.now().getTime() + SECOND_TRY_MS : undefined;
  return { change, cause, files, edition: editionOf(context, files), until };
}

/** Whether its time is up, a file that it names has changed, or the operator asks for another try. */
export function deservesRetry(context: Context, { files, edition, until }: Refusal): boolean {
  const { event, host } = context;
  if (event.kind === "action" && event.name === "reconcile") return true;
  return host.clock.now().getTime() >= (until ?? Number.POSITIVE_INFINITY) || editionOf(context, files) !== edition;
}
