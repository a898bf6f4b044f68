import { reasonOf } from "../machine/messages.ts";
import type { AnyContext, Context } from "./context.ts";
import type { ParameterSet, Values } from "./input.ts";
import { readAll } from "./params.ts";
import type { Redactor } from "./redactor.ts";
import { refusingOthers } from "./spelling.ts";
import { isSetback, onSetback, refuseReturned } from "./status.ts";
import { type ActionResults, actionFail, actionGet, actionLog, actionSet } from "./tools/actions.ts";

export interface ActionCall<Params> {
  readonly params: Params;
  /** Shows a line of progress to the operator at once. */
  progress(message: string): Promise<void>;
}

export interface Action<C, P extends ParameterSet = ParameterSet> {
  readonly description: string;
  readonly params?: P;
  /** Whether the charm's steps run afterwards, as they do in a hook. */
  readonly reconcile?: boolean;
  /** For one that only looks. No guard stops it, and the library changes nothing around it, not even its own cache. */
  readonly readOnly?: boolean;
  readonly run: (context: C, call: ActionCall<Values<P>>) => Promise<ActionResults | undefined>;
}

/** Fails an action with a message for the operator. So does a step that it needs and that is stopped. */
export class ActionFailure extends Error {
  override readonly name = "ActionFailure";
  /** Shown beside the message, such as what was done before it failed. */
  readonly results: ActionResults;

  constructor(message: string, { results = {}, ...options }: ErrorOptions & { readonly results?: ActionResults } = {}) {
    super(message, options);
    this.results = results;
  }
}

export function defineAction<C, P extends ParameterSet = Record<never, never>>(action: Action<C, P>): Action<C> {
  // `runAction` builds the parameters from `action.params`, so they have the type that `run` expects.
  return action as unknown as Action<C>;
}

/** Fails the running action on a follower, and shows where to run it. */
export async function requireLeader({ model, event }: Context): Promise<void> {
  if (await model.unit.isLeader()) return;
  throw new ActionFailure(`Run it on the leader: juju run ${model.app.name}/leader ${event.name}`);
}

/** For an action with a `force` parameter: fails it if `gate` is stopped. `doing` completes "Not …". */
export async function unlessForced(force: boolean, doing: string, gate: () => Promise<void> | undefined) {
  const refuse = ({ message }: Error) => {
    throw new ActionFailure(`Not ${doing}. ${message}. To insist, add force=true`);
  };
  if (!force) await gate()?.catch(onSetback(refuse));
}

export async function runAction(action: Action<AnyContext>, context: AnyContext, redactor: Redactor): Promise<void> {
  const { host } = context;
  try {
    const params = refusingOthers("parameter", await readParams(context, action.params ?? {}));
    const results = await action.run(context, { params, progress: (line) => actionLog(host, redactor.redact(line)) });
    await actionSet(host, refuseReturned(context.event.name, results) ?? {});
  } catch (error) {
    if (!(error instanceof ActionFailure || isSetback(error))) throw error;
    if (error instanceof ActionFailure) await actionSet(host, error.results);
    await actionFail(host, redactor.redact(error.message));
  }
}

async function readParams({ host }: AnyContext, declared: ParameterSet): Promise<Values<ParameterSet>> {
  const given = Object.keys(declared).length > 0 ? await actionGet(host) : {};
  try {
    return readAll(declared, given);
  } catch (error) {
    throw new ActionFailure(`Invalid parameter ${reasonOf(error)}`);
  }
}
