/** Lets an application's units restart one at a time, or in batches. Nobody waits for a turn inside a hook. */
import * as v from "valibot";
import { fingerprint } from "../../machine/fingerprint.ts";
import { some } from "../../machine/messages.ts";
import { poll } from "../../machine/poll.ts";
import { StoredRecord } from "../../machine/record.ts";
import type { Context, Step } from "../context.ts";
import { consult } from "../doctor/fault.ts";
import { serveUnits } from "../memory/work.ts";
import { isSameUnit } from "../model/names.ts";
import type { Excerpt, Relation } from "../model/relation.ts";
import { Options } from "../options.ts";
import { refuseReturned, waiting } from "../status.ts";
import * as queue from "./queue.ts";

/** Shows at once who is restarting, as relation data cannot while an action runs. The workload has to provide it. */
export interface Lock {
  /** One try. Resolves to the holder, if that is another unit, or to false if it is out of order. It lapses after `lapseMs`. */
  acquire(lapseMs: number): Promise<string | false | undefined>;
  /** Resolves to false if that has to be tried again. */
  release(): Promise<boolean>;
}

export interface TurnPolicy<C> {
  /** How many of so many units restart together, once one has come through. One by default. */
  batch?(context: C, units: number): number;
  /**
   * A relation whose far side runs `grantTurns`. Among peers, each unit's claim runs a hook on every other, which is too
   * much for hundreds. They fall back on that while nobody answers here.
   */
  readonly via?: Step<C, Relation | undefined>;
  /** Held with each turn, and by actions that `seize` one. */
  readonly lock?: Step<C, Lock | undefined>;
}

export interface Turns<C> {
  /** This unit's turn. It is passed on as the hook ends, unless a step still waits for it. */
  readonly myTurn: Step<C, Turn>;
  /** Keeps the queue moving in hooks where no step needs `myTurn`. */
  readonly passTurn: Step<C, void>;
}

export function turns<C extends Context = Context>(peerEndpoint: string, policy: TurnPolicy<C> = {}): Turns<C> {
  async function myTurn(context: C): Promise<Turn> {
    const want = <T>(step?: Step<C, T>) => (step ? context.want(step as Step<Context, T>) : undefined);
    const [peers] = await context.model.relations(peerEndpoint);
    if (peers && !peers.isPeer) throw new Error(`Turns need a peer endpoint, which "${peerEndpoint}" is not`);
    const far = await want(policy.via);
    const isAnswered = far && queue.GRANT in (await far.appData(GRANT_ONLY));
    const turn = new Turn(context, {
      peers,
      relation: isAnswered ? far : peers,
      unused: isAnswered ? peers : far,
      batch: (units) => policy.batch?.(context, units) ?? 1,
      lock: async () => want(policy.lock),
    });
    context.later(() => turn.pass());
    return turn;
  }
  return { myTurn, passTurn: async ({ need }) => void (await need(myTurn as Step<Context>)) };
}

/** A step that has the leader grant turns to the units of each application on an endpoint. */
export function grantTurns(endpoint: string): Step<Context> {
  return async function grantTurns(context) {
    const { model } = context;
    if (!(await model.unit.isLeader())) return;
    await serveUnits(context, [endpoint], async ({ includes }) => {
      const claimants: string[] = [];
      for (const relation of await model.relations(endpoint)) {
        const units = await relation.units({ only: includes });
        claimants.push(...(await queue.answerClaims(context, relation, units)));
      }
      return claimants;
    });
  };
}

const GRANT_ONLY: Excerpt = {
  id: "turn",
  of: (bag) => Object.fromEntries(Object.entries(bag).filter(([key]) => key === queue.GRANT)),
};

const IN_A_ROW = "charm.v1.turns-in-a-row";
/** A unit that wants the turn back every time it has passed it on is getting nowhere. It keeps it, or hooks would never end. */
const MOST_IN_A_ROW = 4;
const ACTION_PATIENCE_MS = 15 * 60_000;
const HOOK_PATIENCE_MS = 2 * 60_000;
const NO_LOCK =
  "Cannot tell whether another unit is restarting, since the lock cannot be taken: run doctor. To insist, add force=true";

interface Place {
  readonly peers: Relation | undefined;
  /** Where this unit queues. */
  readonly relation: Relation | undefined;
  readonly unused: Relation | undefined;
  batch(units: number): number;
  lock(): Promise<Lock | undefined>;
}

/** For a change that a unit may not come back from, such as a reboot. */
export interface Terms {
  /** The turn lasts up to half an hour. If the unit is still silent then, no other makes the change. */
  readonly mustReturn?: boolean;
  /** No other unit shares the turn, whatever the size of a batch. */
  readonly isAlone?: boolean;
}

/** This unit's place in the queue, during one hook. */
export class Turn {
  #ticket: string | undefined;
  #isAwaited = false;
  #wasTaken = false;
  #isSeized = false;
  #ignoresHalts = false;
  #isLocked = false;
  readonly #halts = new Set<string>();

  /** @internal */
  constructor(
    private readonly context: Context,
    private readonly place: Place,
  ) {}

  /**
   * Stops the step until it is this unit's turn, and then until `check` no longer throws. The last holder may have died
   * in its turn, so `check` is where to make sure that the others can do without this unit. `change` names what the
   * turn is for: by default, the options as they are.
   */
  async take(check?: () => Promise<void>, change = this.#optionsId, terms: Terms = {}): Promise<void> {
    const { relation } = this.place;
    const units = await this.#countUnits();
    if (!relation || units === 1) return;
    const wasAwaited = this.#isAwaited;
    if (!this.#ignoresHalts) await this.#heedHalt(relation, change, terms);
    if (!this.#isSeized) await this.#queue(relation, change, units, terms);
    await this.#lock(HOOK_PATIENCE_MS);
    refuseReturned("The check before a turn", await check?.());
    this.#isAwaited = wasAwaited;
    this.#wasTaken = true;
  }

  /**
   * For an action, which cannot queue: it waits for the lock. Without one, it fails while another unit has the turn.
   * `force` goes on though the lock is out of order, and `ignoresHalts` makes a change that has failed elsewhere.
   */
  async seize(progress: (line: string) => Promise<void>, { force = false, ignoresHalts = false } = {}): Promise<void> {
    const { place, context } = this;
    if (place.relation && (await this.#countUnits()) > 1 && !(await this.#lock(ACTION_PATIENCE_MS, progress))) {
      const grant = await this.#readGrant(place.relation);
      const holders = queue.holdersOf(grant).map(({ unit }) => unit);
      const isLive = holders.length > 0 && context.host.clock.now().getTime() - grant.since < queue.TURN_MS;
      if (isLive && !holders.some(this.#isSelf)) throw waiting(`${some(holders)} has the turn to restart: try again`);
      // Hooks trust their turns then, and one that begins now is not in the data that an action sees.
      if (!force && (await place.lock())) throw waiting(NO_LOCK);
    }
    this.#isSeized = true;
    this.#ignoresHalts = ignoresHalts;
  }

  /** After `take`: does not pass the turn on as this hook ends. */
  keep(): void {
    this.#isAwaited = true;
  }

  /** Ends a turn that an earlier hook kept for this change, as one in which all went well. */
  async resume(change: string): Promise<void> {
    const { ticket } = queue.readClaim((await this.place.relation?.ownUnit.read()) ?? {});
    if (this.#ticket || queue.changeOf(ticket) !== this.#idOf(change)) return;
    [this.#ticket, this.#wasTaken] = [ticket, true];
  }

  /** Keeps the other units from making this change, until a hook goes by without this being called. */
  halt(change = this.#optionsId): void {
    this.#halts.add(change);
  }

  /** @internal */
  async pass(): Promise<void> {
    const { relation, unused } = this.place;
    await this.#unlock();
    const { halts } = queue.readClaim((await unused?.ownUnit.read()) ?? {});
    unused?.ownUnit.update(queue.claimData({ halts: halts.filter((change) => this.#halts.has(change)) }));
    if (!relation) return;

    const { state } = this.context.model.unit;
    const before = Number((await state.read())[IN_A_ROW] ?? 0);
    const inARow = this.#ticket ? Math.min(before + Number(this.#wasTaken), MOST_IN_A_ROW) : 0;
    state.update({ [IN_A_ROW]: inARow > 0 ? `${inARow}` : undefined });

    const claim = queue.readClaim(await relation.ownUnit.read());
    const keeps = this.#isAwaited || (this.#wasTaken && inARow === MOST_IN_A_ROW);
    const hasPassed = this.#wasTaken && !keeps && this.#halts.size === 0;
    const [ticket, passed] = [keeps ? this.#ticket : undefined, (hasPassed && this.#ticket) || claim.passed];
    relation.ownUnit.update(queue.claimData({ ...claim, ticket, passed, halts: [...this.#halts] }));
    await this.#answerPeers(relation);
  }

  get #optionsId(): string {
    return fingerprint(Options.of(this.context).raw).slice(0, 16);
  }

  #idOf(change: string): string {
    return fingerprint(this.#optionsId, change).slice(0, 12);
  }

  readonly #isSelf = (unit: string) => isSameUnit(unit, this.context.model.unit.name);

  /** A new unit may have a daemon to restart before it has been shown any peer. One that is leaving has nobody to ask. */
  async #countUnits(): Promise<number> {
    const shown = await this.place.peers?.unitNames();
    if (shown?.length !== 0) return 1 + (shown?.length ?? 0);
    const { model } = this.context;
    const planned = (await model.goalStateIfKnown())?.plannedUnits;
    return planned?.includes(model.unit.name) ? planned.length : 1;
  }

  async #heedHalt(relation: Relation, change: string, { mustReturn }: Terms): Promise<void> {
    const failed = (await this.#readGrant(relation)).halts[change] ?? (await this.#findEarlierHalt(relation, change));
    if (!failed || this.#isSelf(failed)) return;
    const details = { code: "rollout-halted", look: consult(failed) };
    if (mustReturn) throw waiting(`Waiting for ${failed}, which has not come through its turn`, details);
    throw waiting(`Not restarting, since ${failed} failed on the new settings`, details);
  }

  /** Units move from their peers' queue to `via` one by one, and the one that failed may be the last. */
  async #findEarlierHalt({ ownUnit }: Relation, change: string): Promise<string | undefined> {
    const { unused } = this.place;
    if (!unused?.isPeer || queue.readClaim(await ownUnit.read()).ticket) return undefined;
    const failed = (await this.#readGrant(unused)).halts[change];
    // Nobody keeps that grant up to date any more.
    const [unit] = await unused.units({ only: (name) => name === failed });
    return unit && queue.readClaim(unit.data).halts.includes(change) ? failed : undefined;
  }

  async #queue(relation: Relation, change: string, units: number, { mustReturn, isAlone }: Terms): Promise<void> {
    const { lapsed } = await this.#readGrant(relation);
    const id = this.#idOf(change);
    // A ticket for another change was claimed on other terms. Passing it on brings the next hook.
    if (this.#ticket && (mustReturn || isAlone) && queue.changeOf(this.#ticket) !== id)
      throw waiting("Waiting for its turn to restart", { code: "awaiting-turn" });
    this.#isAwaited = true;
    if (!this.#ticket) {
      const claim = queue.readClaim(await relation.ownUnit.read());
      const isGood = claim.ticket && queue.changeOf(claim.ticket) === id && !lapsed.includes(claim.ticket);
      this.#ticket = isGood ? claim.ticket : `${id}-${this.context.host.randomBytes(6).toString("hex")}`;
      const [batch, stake] = [isAlone ? 1 : this.place.batch(units), mustReturn ? change : undefined];
      relation.ownUnit.update(queue.claimData({ ...claim, ticket: this.#ticket, batch, stake }));
      await this.#answerPeers(relation);
    }

    const grant = await this.#readGrant(relation);
    if (isGranted(grant, this.#ticket)) return;
    const holders = queue.holdersOf(grant).flatMap(({ unit }) => (this.#isSelf(unit) ? [] : unit));
    const after = holders.length > 0 ? `, after ${some(holders, 3)}` : "";
    const isUnderWay = grant.proven === queue.changeOf(this.#ticket) && grant.done < units;
    const progress = isUnderWay ? ` (${grant.done} of ${units} units done)` : "";
    const look = `juju status ${this.context.model.app.name}`;
    throw waiting(`Waiting for its turn to restart${after}${progress}`, { code: "awaiting-turn", look });
  }

  async #readGrant(relation: Relation): Promise<queue.Grant> {
    return queue.readGrant(await relation.appData(GRANT_ONLY));
  }

  /** Among peers, the leader decides here and now. */
  async #answerPeers(relation: Relation): Promise<void> {
    const { model } = this.context;
    if (!relation.isPeer || !(await model.unit.isLeader())) return;
    const units = [{ name: model.unit.name, data: await relation.ownUnit.read() }, ...(await relation.units())];
    const isQuiet = units.every(({ data }) => !queue.readClaim(data).ticket && !queue.readClaim(data).halts[0]);
    if (isQuiet && !(queue.GRANT in (await relation.ownApp.read()))) return;
    await queue.answerClaims(this.context, relation, units);
  }

  /** It outlasts a hook that is killed, so that the next one gives the lock up. */
  get #lockMark(): StoredRecord<true> {
    const { host, model } = this.context;
    return new StoredRecord(host.files, `${model.stateDir}/lock.json`, 1, v.literal(true));
  }

  /** Resolves to false if there is no lock to be had. */
  async #lock(patienceMs: number, progress?: (line: string) => Promise<void>): Promise<boolean> {
    const lock = await this.place.lock();
    if (!lock || this.#isLocked) return this.#isLocked;
    this.#lockMark.write(true);
    let awaited: string | false | undefined;
    this.#isLocked = !!(await poll(this.context.host.clock, patienceMs, async () => {
      const holder = await lock.acquire(queue.TURN_MS);
      if (holder && holder !== awaited) await progress?.(`Waiting for ${holder} to finish its restart`);
      awaited = holder;
      return !holder;
    }));
    if (awaited) throw waiting(`Waiting for ${awaited} to finish its restart`, { look: consult(awaited) });
    return awaited !== false;
  }

  async #unlock(): Promise<void> {
    if (this.#lockMark.read() && (await (await this.place.lock())?.release())) this.#lockMark.remove();
  }
}

const isGranted = (grant: queue.Grant, ticket: string | undefined) =>
  queue.holdersOf(grant).some((holder) => holder.ticket === ticket);
