/**
 * Lets an application's units restart one at a time. A unit that needs to puts a ticket in its peer data, the leader
 * grants one ticket, and its holder withdraws it once all is up again. Nobody waits inside a hook.
 */
import * as v from "valibot";
import { fingerprint } from "../machine/fingerprint.ts";
import { readJson } from "../machine/json.ts";
import type { Context } from "./context.ts";
import { compareUnits } from "./model/names.ts";
import type { Relation } from "./model/relation.ts";
import { waiting } from "./status.ts";

const TICKET = "charm.v1.turn-ticket";
/** Names the options that the unit failed on, so that a unit that then dies does not hold up their correction. */
const HALT = "charm.v1.turn-halt";
const GRANT = "charm.v1.turn";
/** A holder that has said nothing for this long is taken for dead. */
const TURN_MS = 5 * 60_000;

const grantSchema = v.object({ unit: v.string(), ticket: v.string(), since: v.optional(v.number()) });
type Grant = v.InferOutput<typeof grantSchema>;

interface Claim {
  readonly unit: string;
  readonly ticket: string;
  readonly hasHalted: boolean;
}

/** Two steps: `myTurn` for whichever step has to restart something, and `passTurn` to follow all of those. */
export function turns(peerEndpoint: string) {
  async function myTurn(context: Context): Promise<Turn> {
    const [peers] = await context.model.relations(peerEndpoint);
    return new Turn(context, peers);
  }
  async function passTurn({ need }: Context): Promise<void> {
    await (await need(myTurn)).pass();
  }
  return { myTurn, passTurn };
}

/** This unit's place in the queue, during one hook. */
export class Turn {
  #isAwaited = false;
  #hasHalted = false;

  /** @internal */
  constructor(
    private readonly context: Context,
    private readonly peers: Relation | undefined,
  ) {}

  /**
   * Stops the step until it is this unit's turn, and then until `check` no longer throws. The last holder may have died
   * in its turn, so `check` is where to make sure that the others can do without this unit.
   */
  async take(check?: () => Promise<void>): Promise<void> {
    const { peers } = this;
    if (!peers || (await peers.unitNames()).length === 0) return;
    const wasAwaited = this.#isAwaited;
    this.#isAwaited = true;
    await this.#queue(peers);
    const holder = await this.#findHolder(peers);
    if (holder?.unit !== this.context.model.unit.name) {
      if (holder?.hasHalted) throw waiting(`Not restarting, since ${holder.unit} failed on the new settings`);
      throw waiting(`Waiting for its turn to restart${holder ? `, after ${holder.unit}` : ""}`);
    }
    await check?.();
    this.#isAwaited = wasAwaited;
  }

  /** Whether this unit has been given the turn and has not passed it on. */
  async isMine(): Promise<boolean> {
    const { peers } = this;
    if (!peers || !(await peers.ownUnit.read())[TICKET]) return false;
    return (await this.#findHolder(peers))?.unit === this.context.model.unit.name;
  }

  /** Stops the rollout at this unit, until a hook goes by without this being called. */
  halt(): void {
    this.#hasHalted = true;
  }

  /** @internal */
  async pass(): Promise<void> {
    const { peers } = this;
    if (!peers) return;
    if (this.#isAwaited || this.#hasHalted) await this.#queue(peers);
    else peers.ownUnit.update({ [TICKET]: undefined });
    peers.ownUnit.update({ [HALT]: this.#hasHalted ? this.#optionsId : undefined });
    if (await this.context.model.unit.isLeader()) await this.#findHolder(peers);
  }

  get #optionsId(): string {
    return fingerprint(this.context.options).slice(0, 16);
  }

  /** Each ticket is new, so that an old grant never passes for the answer to it. */
  async #queue({ ownUnit }: Relation): Promise<void> {
    if (!(await ownUnit.read())[TICKET]) ownUnit.update({ [TICKET]: this.context.host.randomBytes(6).toString("hex") });
  }

  /** The leader decides it here and now. */
  async #findHolder(peers: Relation): Promise<Claim | undefined> {
    const { model, host } = this.context;
    const bags = [{ name: model.unit.name, data: await peers.ownUnit.read() }, ...(await peers.units())];
    const claims = bags
      .flatMap(({ name: unit, data: { [TICKET]: ticket, [HALT]: halt } }) =>
        ticket ? { unit, ticket, hasHalted: !!halt && halt === this.#optionsId } : [],
      )
      .sort((a, b) => compareUnits(a.unit, b.unit));
    if (claims.length === 0) return undefined;

    let grant = readJson(grantSchema, (await peers.appData())[GRANT]);
    if (await model.unit.isLeader()) {
      grant = nextGrant(claims, grant, host.clock.now().getTime());
      peers.ownApp.update({ [GRANT]: JSON.stringify(grant) });
    }
    return holderOf(claims, grant);
  }
}

const holderOf = (claims: readonly Claim[], grant: Grant | undefined) =>
  claims.find(({ unit, ticket }) => unit === grant?.unit && ticket === grant.ticket);

/** The turn goes round in the order of the units, so that a dead one's ticket costs each of the others one wait at most. */
function nextGrant(claims: readonly Claim[], last: Grant | undefined, now: number): Grant | undefined {
  const grantTo = ({ unit, ticket, hasHalted }: Claim, since = now) => ({ unit, ticket, ...(!hasHalted && { since }) });
  const holder = holderOf(claims, last);
  const isOverdue = now - (last?.since ?? now) >= TURN_MS;
  if (holder && (holder.hasHalted || !isOverdue || claims.length === 1)) return grantTo(holder, last?.since);
  const next =
    claims.find(({ hasHalted }) => hasHalted) ??
    claims.find(({ unit }) => !last || compareUnits(unit, last.unit) > 0) ??
    claims[0];
  return next && grantTo(next);
}
