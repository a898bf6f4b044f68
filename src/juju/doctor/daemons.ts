import type { HttpRequest } from "../../machine/host.ts";
import { activeState, alwaysRestart, lastWords, unitPath } from "../../machine/systemd.ts";
import { scrub } from "../redactor.ts";
import type { Exam } from "./exam.ts";
import { reconcile, restart } from "./fault.ts";
import { probe, type Trouble } from "./probe.ts";

export interface Service {
  readonly unit: string;
  /** Where to see whether it answers, and which certificate it really serves. `pin` is the one on disk. */
  readonly request?: Pick<HttpRequest, "url" | "tls" | "pin" | "headers">;
  /** Troubles that are not the daemon's own fault, such as silence on a port that the operator may have moved. */
  readonly excuses?: readonly Trouble["kind"][];
}

/** Whether a charm has ever set the service up. A snap's own unit file is there from the moment it is installed. */
export function isSetUp({ host }: Exam, unit: string): boolean {
  return !!host.files.stat(unit.startsWith("cdk.") ? unitPath(unit) : alwaysRestart(unit).path);
}

/** Resolves to whether the service is set up and well. Call it once its certificate files are known to be good. */
export async function checkService(exam: Exam, { unit, request, excuses = [] }: Service): Promise<boolean> {
  const { host, model, found } = exam;
  if (!isSetUp(exam, unit)) return false;
  const explains = new RegExp(unit.replace(/\.service$/, ""));
  const state = await activeState(host, unit);
  if (state !== "active") {
    const cause = `${unit} ${state === "inactive" ? "is stopped" : "keeps stopping"}${await quoteJournal(exam, unit)}`;
    found({ cause, mend: reconcile(model.unit.name), explains });
    return false;
  }

  if (!request) return true;
  const mend = restart(unit, model.unit.name);
  const mismatch = (reason: string) => `${unit} serves another certificate than the one on disk: ${reason}`;
  const { pin, ...unpinned } = request;
  const first = await probe(host, request);
  const refusal = pin && first.trouble?.kind === "untrusted" ? first.trouble : undefined;
  const { trouble } = refusal ? await probe(host, unpinned) : first;
  if (!trouble || excuses.includes(trouble.kind)) {
    // One that a renewal has replaced still verifies, so it does no harm until it expires.
    if (refusal && trouble?.kind !== "silent") found({ cause: mismatch(refusal.reason), mend, isMinor: true });
    return true;
  }

  const { kind, reason } = trouble;
  if (kind === "untrusted") found({ cause: mismatch(reason), mend });
  else if (kind === "silent")
    found({ cause: `${unit} runs but does not answer (${reason})${await quoteJournal(exam, unit)}`, mend, explains });
  else {
    const cause = `${unit} is not ready (${reason})${await quoteJournal(exam, unit)}`;
    found({ cause, look: `juju exec --unit ${model.unit.name} -- journalctl --lines=50 --unit=${unit}`, explains });
  }
  return false;
}

/** The end of a sentence that quotes the daemon, without anything that could be a credential. */
export async function quoteJournal({ host }: Exam, unit: string): Promise<string> {
  const words = scrub(await lastWords(host, unit)).replace(/[A-Za-z0-9]{32,}|(?<=::)\w+…$/g, "[redacted]");
  return words && `, and last said "${words}"`;
}
