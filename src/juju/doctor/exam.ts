import type { Host } from "../../machine/host.ts";
import { oneLine, reasonOf } from "../../machine/messages.ts";
import type { Context } from "../context.ts";
import { refuseReturned, Unmet } from "../status.ts";
import type { ActionResults } from "../tools/actions.ts";
import type { Fault } from "./fault.ts";
import { faultOf } from "./status.ts";

export interface Examiner<C extends Context> {
  found(fault: Fault): void;
  /** Adds facts to the action's results, under that key. */
  show(key: string, facts: ActionResults): void;
  /**
   * The result of another check, which runs now if it has not yet. If that one finds more than a minor fault, this one
   * ends here, since whatever it found next would be a consequence.
   */
  given<T>(check: Check<C, T>): Promise<T>;
}

/** What a check is given. It may `need` only steps that change nothing. */
export type Exam<C extends Context = Context> = C & Examiner<C>;

export type Check<C extends Context, T = unknown> = (exam: Exam<C>) => T | Promise<T>;

/** By the name that the results show, with causes before their consequences. */
export type Checks<C extends Context> = Readonly<Record<string, Check<C>>>;

export type Finding = Fault & { readonly check: string };

export interface Outcome {
  readonly findings: readonly Finding[];
  /** The checks that a fault cut short. */
  readonly skipped: readonly string[];
  /** Those that ran to their end and found nothing. */
  readonly passed: readonly string[];
  readonly shown: Readonly<Record<string, ActionResults>>;
}

const PROBE_MS = 5000;

class Explained extends Error {}

/** Runs each check once. One that throws is a finding like any other. */
export async function examine<C extends Context>(context: C, checks: Checks<C>): Promise<Outcome> {
  const host = withDeadlines(context.host);
  const names = new Map<unknown, string>(Object.entries(checks).map(([name, check]) => [check, name]));
  const results = new Map<unknown, Promise<{ value: unknown } | undefined>>();
  const [findings, skipped]: [Finding[], string[]] = [[], []];
  const shown: Record<string, ActionResults> = {};
  const show = (key: string, facts: ActionResults) => {
    shown[key] = { ...shown[key], ...facts };
  };

  async function run(check: Check<C>, name: string): Promise<{ value: unknown } | undefined> {
    let isSound = true;
    const found = (fault: Fault) => {
      isSound &&= !!fault.isMinor;
      if (!findings.some(({ cause }) => cause === fault.cause)) findings.push({ ...fault, check: name });
    };
    const given = async <T>(other: Check<C, T>) => {
      const result = await once(other, names.get(other) ?? name);
      if (!result) throw new Explained();
      return result.value as T;
    };
    try {
      const value = refuseReturned(name, await check({ ...context, host, found, show, given }));
      return isSound ? { value } : undefined;
    } catch (error) {
      if (error instanceof Explained) skipped.push(name);
      else if (error instanceof Unmet) found(faultOf(context, error.fault));
      else {
        const cause = `The check of ${name} could not finish: ${oneLine(reasonOf(error))}`;
        found({ cause, look: `juju debug-log --include ${context.model.unit.name} --replay`, isMinor: true });
      }
      return undefined;
    }
  }

  function once(check: Check<C>, name: string) {
    const result = results.get(check) ?? run(check, name);
    results.set(check, result);
    return result;
  }

  for (const [name, check] of Object.entries(checks)) await once(check, name);
  const hasPassed = (name: string) => !skipped.includes(name) && !findings.some(({ check }) => check === name);
  return { findings, skipped: [...new Set(skipped)], passed: Object.keys(checks).filter(hasPassed), shown };
}

function withDeadlines(host: Host): Host {
  return {
    files: host.files,
    clock: host.clock,
    run: (command, args, options) => host.run(command, args, { timeoutMs: PROBE_MS, ...options }),
    request: (request) => host.request({ ...request, timeoutMs: Math.min(request.timeoutMs ?? PROBE_MS, PROBE_MS) }),
    hostname: () => host.hostname(),
    randomBytes: (length) => host.randomBytes(length),
    generateKey: (type) => host.generateKey(type),
  };
}
