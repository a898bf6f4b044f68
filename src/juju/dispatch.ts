import type { Logger } from "pino";
import type { Host } from "../machine/host.ts";
import { runAction } from "./action.ts";
import type { Charm } from "./charm.ts";
import { type Environment, type JujuEvent, readEvent } from "./event.ts";
import { reasonOf } from "./input.ts";
import { isLeaving } from "./leaving.ts";
import { HookLog } from "./log.ts";
import { Model } from "./model/model.ts";
import { loadOptions } from "./options.ts";
import { Reconciler } from "./reconciler.ts";
import { Redactor } from "./redactor.ts";
import { maintenance } from "./status.ts";
import { actionFail } from "./tools/actions.ts";

export interface Runtime {
  /** The environment that Juju gives a hook. */
  readonly env: Environment;
  readonly host: Host;
  /** Receives each line of the log, as JSON. */
  write(line: string): void;
  /** Receives the error that failed the hook. */
  onError?(error: unknown): void;
}

/** Runs the hook or action that `env` names, and resolves to its exit code. Any but 0 makes Juju discard its writes. */
export async function dispatch(charm: Charm, { env, host, write, onError }: Runtime): Promise<number> {
  const event = readEvent(env);
  const redactor = new Redactor();
  // An action's standard output ends up among its results.
  const log = new HookLog(host, redactor, event.kind === "hook" ? write : () => {});
  const model = new Model(host, env, event, charm.description.metadata, redactor);
  try {
    await handle(charm, { event, model, host, log: log.logger }, redactor);
    await model.flush();
    await log.flush();
    return 0;
  } catch (error) {
    onError?.(error);
    log.logger.error(`${event.name} failed: ${(error instanceof Error && error.stack) || error}`);
    // The tools may be what is broken, and the first error is the one worth having.
    const explained = event.kind === "action" && actionFail(host, redactor.redact(reasonOf(error)));
    await Promise.allSettled([explained, log.flush()]);
    return 1;
  }
}

interface Hook {
  readonly event: JujuEvent;
  readonly model: Model;
  readonly host: Host;
  readonly log: Logger;
}

async function handle({ definition }: Charm, hook: Hook, redactor: Redactor): Promise<void> {
  const { event, model, host, log } = hook;
  const { guards = [], steps, teardown = [], provides, requires, peers } = definition;

  const options = await loadOptions(host, definition.options ?? {}, model.stateDir);
  const relations = Object.fromEntries(
    Object.entries({ ...provides, ...requires, ...peers }).map(([name, { bind }]) => [
      name,
      bind({ name, model, host, log, relations: () => model.relations(name) }),
    ]),
  );
  const reconciler = new Reconciler({ ...hook, options: options.values, relations });

  if (!(await reconciler.run(guards))) {
    if (event.kind === "action") await actionFail(host, redactor.redact(reconciler.status.message));
    return model.unit.setStatus(reconciler.status);
  }
  options.problems.forEach(reconciler.context.report);

  if (event.kind === "action") {
    const action = definition.actions?.[event.name];
    if (!action) throw new Error(`${definition.name} has no action named ${event.name}`);
    await runAction(action, reconciler.context, redactor);
    if (!action.reconcile) return;
  } else {
    const handler = definition.on?.[event.name];
    if (handler) await reconciler.run([handler]);
    else await dropUntrackedRevision(hook);
  }

  if (await isLeaving(model, event)) {
    if (event.kind === "action") return;
    if (event.name === "stop") await reconciler.run(teardown);
    else if (event.name === "remove") host.files.remove(model.stateDir);
    else await model.unit.setStatus(maintenance("Being removed"));
    return;
  }
  await reconciler.run(steps);
  await model.unit.setStatus(reconciler.status);
}

/** Revisions pile up unless the owner removes them. This precedes the steps, since it cancels pending writes to the secret. */
async function dropUntrackedRevision({ event, model }: Hook): Promise<void> {
  const { uri, revision } = event.secret ?? {};
  if (event.name === "secret-remove" && uri && revision) await model.secrets.removeRevision(uri, revision);
}
