/** The faults behind a unit's status, as its last hook left them for `doctor`. */

import * as v from "valibot";
import { StoredRecord } from "../../machine/record.ts";
import type { AnyContext } from "../context.ts";
import { memoryFiles } from "../memory/memory.ts";
import type { Unmet } from "../status.ts";
import { statusGet } from "../tools/unit.ts";
import type { Outcome } from "./exam.ts";
import { type Fault, reconcile } from "./fault.ts";

type Unit = Pick<AnyContext, "host" | "model">;

const text = v.optional(v.string());
const schema = v.array(
  v.object({ status: v.string(), cause: v.string(), code: text, subject: text, mend: text, look: text }),
);
const recordOf = ({ host, model }: Unit) => new StoredRecord(host.files, memoryFiles(model.charmDir).faults, 1, schema);

export function recordFaults(unit: Unit, unmet: readonly Unmet[]): void {
  const entries = unmet.map(({ status, fault }) => ({ ...fault, status: status.name }));
  if (entries.length === 0) recordOf(unit).remove();
  else recordOf(unit).write(entries.map((entry) => ({ ...entry, cause: unit.model.redact(entry.cause) })));
}

/** A fault that has no advice of its own points at the unit's log. */
export function faultOf({ model }: Unit, { cause, code, subject, mend, look }: Unmet["fault"]): Fault {
  const advice = mend ? { mend } : { look: look ?? `juju debug-log --include ${model.unit.name} --replay` };
  return { cause, code, subject, ...advice };
}

/** What the last hook met, less what the checks have now looked into. */
export async function unexplainedFaults(unit: Unit, { findings, skipped, passed }: Outcome): Promise<Fault[]> {
  const { status, message } = await statusGet(unit.host);
  const self = unit.model.unit.name;
  if (status === "error")
    return [{ code: "hook-failed", cause: `${self} is in error: ${message}`, mend: `juju resolved ${self}` }];
  if (status === "active") return [];

  const recorded = recordOf(unit).read() ?? (/blocked|waiting/.test(status) ? [{ status, cause: message }] : []);
  const examined = [...skipped, ...findings.flatMap(({ check, subject }) => [check, subject ?? check])];
  const hasError = findings.some(({ isMinor }) => !isMinor);
  const isBlocked = recorded.some(({ status, subject = "" }) => status === "blocked" && !passed.includes(subject));
  const faults = recorded.flatMap(({ status, ...fault }): Fault | [] => {
    const { cause, subject = "", mend } = fault;
    if (examined.includes(subject) || findings.some((finding) => finding.cause === cause)) return [];
    const isStale = passed.includes(subject);
    // A unit that waits, and knows no cure, waits for that error to be put right.
    if ((hasError && isStale) || ((hasError || isBlocked) && status === "waiting" && !mend)) return [];
    if (isStale) return { code: "stale-status", cause: `The status "${cause}" is out of date`, mend: reconcile(self) };
    return faultOf(unit, { ...fault, cause: `${self} is ${status}: ${cause}` });
  });
  return [...new Map(faults.map((fault) => [fault.cause, fault])).values()];
}
