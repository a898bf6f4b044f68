import type { Logger } from "pino";
import type { Host } from "../machine/host.ts";
import type { Apis, Endpoints } from "./endpoint.ts";
import type { JujuEvent } from "./event.ts";
import type { Inputs, Values } from "./input.ts";
import type { Model } from "./model/model.ts";
import type { Status, Unmet } from "./status.ts";

/**
 * One concern of a charm: it works out what should be from what is, and makes it so. It runs at most once per hook,
 * and throws `blocked(…)` or `waiting(…)` when it cannot finish.
 */
export type Step<C, T = unknown> = (context: C) => T | Promise<T>;

export interface HookContext<Options, Relations> {
  readonly event: JujuEvent;
  readonly model: Model;
  readonly host: Host;
  readonly log: Logger;
  readonly options: Options;
  readonly relations: Relations;
  /** The result of another step, which runs now if it has not yet. If that step is stopped, so is this one. */
  need<T>(step: Step<HookContext<Options, Relations>, T>): Promise<T>;
  /** Like `need`, but resolves to undefined if the other step is stopped. */
  want<T>(step: Step<HookContext<Options, Relations>, T>): Promise<T | undefined>;
  /** Offers a status for the unit, and carries on. `maintenance` hides `waiting`, so offer it after work that may have to wait. */
  report(status: Status | Unmet): void;
  /** Has a step run once the charm's own have. */
  later(step: Step<HookContext<Options, Relations>>): void;
}

/** What a step is given. A step that names only some of a charm's options and endpoints fits any charm that has them. */
export type Context<O extends Inputs = Record<never, never>, E extends Endpoints = Record<never, never>> = HookContext<
  Values<O>,
  Apis<E>
>;

export type AnyContext = HookContext<unknown, unknown>;
