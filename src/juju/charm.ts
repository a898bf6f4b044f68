import type { Action } from "./action.ts";
import type { AnyContext, Context, Step } from "./context.ts";
import { describe } from "./describe.ts";
import type { CharmDescription, Metadata } from "./description.ts";
import type { Endpoints } from "./endpoint.ts";
import type { Inputs } from "./input.ts";

export type None = Record<never, never>;

export interface Declarations<
  O extends Inputs = Inputs,
  Provides extends Endpoints = Endpoints,
  Requires extends Endpoints = Endpoints,
  Peers extends Endpoints = Endpoints,
> extends Omit<Metadata, "provides" | "requires" | "peers" | "extra-bindings"> {
  readonly options?: O;
  readonly provides?: Provides;
  readonly requires?: Requires;
  readonly peers?: Peers;
  /** Names that an operator can bind to a space, with no relation. `model.network` takes them. */
  readonly extraBindings?: readonly string[];
  /** Long-running services. Each is bundled from `programs/<name>.ts`, beside the charm's source. */
  readonly programs?: readonly string[];
}

export interface Behaviour<C> {
  /**
   * Run first of all in the first hook that shows the unit to be dying. If one is stopped, the hook fails, and Juju
   * retries it until all pass or the unit is forced out.
   */
  readonly holds?: readonly Step<C>[];
  /** Run before any handler, step or action. If one is stopped, the charm leaves the machine and the model alone. */
  readonly guards?: readonly Step<C>[];
  /** Handlers by hook name, for the rare work that belongs to an event and not to a state. They run before the steps. */
  readonly on?: Readonly<Record<string, Step<C>>>;
  /** Run in order on every hook, until the unit is being removed. */
  readonly steps: readonly Step<C>[];
  /** Run in the first hook that shows the unit to be dying, while its subordinates are most likely still there. */
  readonly onLeaving?: readonly Step<C>[];
  /** Run once the unit is being removed, in its `stop` hook. Its relations are gone by then. */
  readonly teardown?: readonly Step<C>[];
  readonly actions?: Readonly<Record<string, Action<C>>>;
}

/** Global, so that a charm bundled with its own copy of the library is still recognised. */
const BRAND: unique symbol = Symbol.for("juju.charm");

export interface Charm {
  readonly [BRAND]: true;
  readonly description: CharmDescription;
  readonly programs: readonly string[];
  /** @internal */
  readonly definition: Declarations & Behaviour<AnyContext>;
}

export function defineCharm<
  O extends Inputs = None,
  Provides extends Endpoints = None,
  Requires extends Endpoints = None,
  Peers extends Endpoints = None,
>(
  definition: Declarations<O, Provides, Requires, Peers> & Behaviour<NoInfer<Context<O, Provides & Requires & Peers>>>,
): Charm {
  // `dispatch` builds the context from these same declarations, so it has the type that the steps expect.
  const erased = definition as unknown as Charm["definition"];
  return { [BRAND]: true, description: describe(erased), programs: definition.programs ?? [], definition: erased };
}

export function isCharm(value: unknown): value is Charm {
  return typeof value === "object" && value !== null && BRAND in value;
}
