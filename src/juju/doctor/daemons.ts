import { isSetUp } from "../../machine/daemon.ts";
import type { HttpRequest } from "../../machine/host.ts";
import { probeOf, requestOf } from "../../machine/probe.ts";
import { activeState, lastWords } from "../../machine/systemd.ts";
import { scrub } from "../redactor.ts";
import type { Exam } from "./exam.ts";
import { reconcile, restart } from "./fault.ts";
import { probe, type Trouble } from "./probe.ts";

export interface Service {
  readonly unit: string;
  /** The certificate on disk, which it should serve. */
  readonly pin?: string;
  /** Where to see whether it answers, if not by the probe that it was started with. */
  readonly request?: Pick<HttpRequest, "url" | "tls" | "pin" | "headers">;
  /** Troubles that are not the daemon's own fault, such as silence on a port that the operator may have moved. */
  readonly excuses?: readonly Trouble["kind"][];
}

/** Resolves to whether the service is set up and well. Call it once its certificate files are known to be good. */
export async function checkService(exam: Exam, service: Service): Promise<boolean> {
  const { host, model, found } = exam;
  const { unit, excuses = [] } = service;
  const own = probeOf(host, unit);
  const request = service.request ?? (own && { ...requestOf(host, own), pin: service.pin });
  if (!isSetUp(host, unit)) return false;
  const state = await activeState(host, unit);
  if (state !== "active") {
    const cause = `${unit} ${state === "inactive" ? "is stopped" : "keeps stopping"}${await quoteJournal(exam, unit)}`;
    found({ code: "daemon-down", cause, mend: reconcile(model.unit.name) });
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
    found({ cause: `${unit} runs but does not answer (${reason})${await quoteJournal(exam, unit)}`, mend });
  else {
    const cause = `${unit} is not ready (${reason})${await quoteJournal(exam, unit)}`;
    found({ cause, look: `juju exec --unit ${model.unit.name} -- journalctl --lines=50 --unit=${unit}` });
  }
  return false;
}

/** The end of a sentence that quotes the daemon, without anything that could be a credential. */
export async function quoteJournal({ host }: Exam, unit: string): Promise<string> {
  const words = scrub(await lastWords(host, unit)).replace(/[A-Za-z0-9]{32,}|(?<=::)\w+…$/g, "[redacted]");
  return words && `, and last said "${words}"`;
}
