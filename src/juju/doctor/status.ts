import type { Context } from "../context.ts";
import { statusGet } from "../tools/unit.ts";
import { type Fault, reconcile } from "./fault.ts";

/** The unit's own status, unless it is well or the faults account for it. */
export async function unexplainedStatus(context: Context, faults: readonly Fault[]): Promise<Fault | undefined> {
  const { status, message } = await statusGet(context.host);
  const unit = context.model.unit.name;
  if (status === "error") return { cause: `${unit} is in error: ${message}`, mend: `juju resolved ${unit}` };
  if (status !== "blocked" && status !== "waiting") return undefined;

  const fault = faultOfStatus(context, message);
  // A unit waits for something else to be put right, whereas it may be blocked for several reasons at once.
  const explains = ({ cause, isMinor, explains }: Fault) =>
    cause === fault.cause || explains?.test(message) || (status === "waiting" && !isMinor);
  if (faults.some(explains)) return undefined;
  const isStale = await claimsMissingRelation(context, message);
  if (isStale) return { cause: `The status "${fault.cause}" is out of date`, mend: reconcile(unit) };
  return { ...fault, cause: `${unit} is ${status}: ${fault.cause}` };
}

async function claimsMissingRelation({ model, relations }: Context, message: string): Promise<boolean> {
  const [, endpoint] = /^Missing (\S+) relation/.exec(message) ?? [];
  return !!endpoint && endpoint in relations && (await model.relations(endpoint)).length > 0;
}

/** A status often ends in its own cure. */
export function faultOfStatus({ model }: Context, message: string): Fault {
  const [, cause, mend] = /^(.*): (juju .*)$/.exec(message) ?? [];
  if (cause && mend) return { cause, mend };
  const [, option] = /^Invalid option ([\w-]+):/.exec(message) ?? [];
  if (option) return { cause: message, mend: `juju config ${model.app.name} --reset ${option}` };
  return { cause: message, look: `juju debug-log --include ${model.unit.name} --replay` };
}
