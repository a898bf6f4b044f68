/**
 * Who may restart. Each unit puts its claim in its own relation data, and one leader answers them all in its
 * application's. That answer changes once for each batch, however many units claim or finish meanwhile.
 */
import * as v from "valibot";
import { readUntrustedJson } from "../../machine/json.ts";
import type { Context } from "../context.ts";
import type { BagChanges } from "../model/databag.ts";
import { compareUnits } from "../model/names.ts";
import type { Relation, RemoteUnit } from "../model/relation.ts";
import type { Bag } from "../tools/relations.ts";

const TICKET = "charm.v1.turn-ticket";
const BATCH = "charm.v1.turn-batch";
const PASSED = "charm.v1.turn-passed";
const HALT = "charm.v1.turn-halt";
const STAKE = "charm.v1.turn-stake";
export const GRANT = "charm.v1.turn";

/** A holder that has said nothing for this long is taken for dead. */
export const TURN_MS = 5 * 60_000;

/** For one with a stake, which may be rebooting. */
const LONG_TURN_MS = 30 * 60_000;

export interface Claim {
  /** `<change>-<nonce>`. Each is new, so that an old grant never passes for the answer to it. */
  readonly ticket?: string;
  /** How many units may make the change at once, after the first. */
  readonly batch?: number;
  /** The change that is halted if the unit falls silent in its turn. */
  readonly stake?: string;
  /** The last ticket in whose turn all went well. */
  readonly passed?: string;
  /** The changes that this unit has failed on. */
  readonly halts: readonly string[];
}

export const readClaim = (bag: Bag): Claim => ({
  ticket: bag[TICKET],
  batch: Number(bag[BATCH]) || undefined,
  stake: bag[STAKE],
  passed: bag[PASSED],
  halts: bag[HALT]?.split(" ", 20) ?? [],
});

export const claimData = ({ ticket, batch = 1, stake, passed, halts }: Claim): BagChanges => ({
  [TICKET]: ticket,
  [BATCH]: ticket && batch > 1 ? `${batch}` : undefined,
  [STAKE]: ticket && stake,
  [PASSED]: passed,
  [HALT]: halts.toSorted().join(" "),
});

export const changeOf = (ticket: string | undefined): string | undefined => ticket?.split("-")[0];

const holder = v.object({ unit: v.string(), ticket: v.string() });
const grantSchema = v.object({
  ...v.partial(holder).entries,
  /** The rest of the batch. */
  others: v.optional(v.array(holder), []),
  since: v.optional(v.number(), 0),
  /** Tickets that are void, such as those of holders that fell silent. A unit that is alive takes another. */
  lapsed: v.optional(v.array(v.string()), []),
  /** Those of them that have a stake. */
  silent: v.optional(v.array(v.string())),
  /** The change that `done` units have come through. */
  proven: v.optional(v.string()),
  done: v.optional(v.number(), 0),
  /** For each change that has failed, where. */
  halts: v.optional(v.record(v.string(), v.string()), {}),
});
export type Grant = v.InferOutput<typeof grantSchema>;

export const readGrant = (bag: Bag): Grant => readUntrustedJson(grantSchema, bag[GRANT]) ?? v.parse(grantSchema, {});

export const holdersOf = ({ unit, ticket, others }: Grant) => (unit && ticket ? [{ unit, ticket }, ...others] : []);

export type UnitClaim = Claim & { readonly unit: string };

/** Leader only. Answers the claims of `units`, and resolves to those that still have a part in it. */
export async function answerClaims(context: Context, relation: Relation, units: readonly RemoteUnit[]) {
  const last = readGrant(await relation.ownApp.read());
  const shown = units.map(({ name, data }) => ({ unit: name, ...readClaim(data) }));
  const claims = [...shown, ...(await unseenClaims(context, relation, last))];
  const size = (await relation.unitNames()).length + Number(relation.isPeer);
  const grant = nextGrant(claims, last, context.host.clock.now().getTime(), size);
  relation.ownApp.update({ [GRANT]: JSON.stringify(v.parse(grantSchema, grant)) });
  const claimants = claims.filter(({ ticket, halts }) => ticket || halts.length > 0);
  return [...claimants, ...holdersOf(grant)].map(({ unit }) => unit);
}

/** A new leader is shown units one hook at a time. Until then, their turns and halts stand as its predecessor left them. */
async function unseenClaims({ model }: Context, relation: Relation, last: Grant): Promise<UnitClaim[]> {
  const recorded = [
    ...holdersOf(last).map((holder) => ({ ...holder, halts: [] })),
    ...Object.entries(last.halts).map(([change, unit]) => ({ unit, halts: [change] })),
  ];
  const shown = [model.unit.name, ...(await relation.unitNames())];
  const unseen = recorded.filter(({ unit }) => !shown.includes(unit));
  const goal = unseen.length > 0 ? await model.goalStateIfKnown() : undefined;
  return unseen.filter(({ unit }) => goal?.fateOf(unit, relation.endpoint) === "alive");
}

/** The answer to these claims, in an application of `size` units. */
export function nextGrant(unsorted: readonly UnitClaim[], last: Grant, now: number, size: number): Grant {
  const claims = unsorted.toSorted((a, b) => compareUnits(a.unit, b.unit));
  const tickets = claims.flatMap(({ unit, ticket, batch = 1 }) => (ticket ? { unit, ticket, batch } : []));
  const granted = new Set(holdersOf(last).map(({ ticket }) => ticket));
  const passed = claims.flatMap(({ passed }) => (passed && granted.has(passed) ? passed : []));
  const isBusy = tickets.some(({ ticket }) => granted.has(ticket));
  const staked = claims.flatMap(({ unit, ticket, stake }) => (ticket && stake ? { unit, ticket, stake } : []));
  const isOverdue = now - last.since >= (staked.some(({ ticket }) => granted.has(ticket)) ? LONG_TURN_MS : TURN_MS);

  // If a whole batch backs out, the change has failed or been called off, and the rest are backing out too. Granting
  // their tickets one by one would wake every unit for each, so any that still wants its turn has to ask again.
  const dropped = !isBusy && passed.length === 0 ? changeOf(last.ticket) : undefined;
  const spent = new Set([...granted, ...last.lapsed]);
  const isSpent = ({ ticket, batch }: (typeof tickets)[number]) =>
    spent.has(ticket) || (batch > 1 && changeOf(ticket) === dropped);
  const queue = tickets.filter((each) => !isSpent(each));

  // A holder that keeps nobody waiting may take its time, unless the rest of its batch has to be counted.
  const mayStay = !isOverdue || (queue.length === 0 && passed.length === 0);
  const stands = isBusy ? mayStay : queue.length === 0 && granted.size === 0;

  const lost = staked.filter(({ ticket }) => last.silent?.includes(ticket) || (!stands && granted.has(ticket)));
  const silent = lost.length > 0 ? lost.map(({ ticket }) => ticket) : undefined;
  const halts = Object.fromEntries([
    ...lost.map(({ stake, unit }) => [stake, unit]),
    ...claims.flatMap(({ unit, halts }) => halts.map((change) => [change, unit])),
  ]);
  if (stands) return { ...last, silent, halts };

  // Once all are through, or after a pause, it is another rollout, even of a change that looks the same.
  const isOver = granted.size === 0 && (isOverdue || last.done >= size);
  const proven = changeOf(passed[0]) ?? (isOver ? undefined : last.proven);
  const done = passed.length + (proven === last.proven ? last.done : 0);
  const lapsed = tickets.filter(isSpent).map(({ ticket }) => ticket);
  const rest = { since: now, lapsed, silent, halts, others: [] };

  // The turn goes round, so that a unit that keeps asking starves no other.
  const next = queue.find(({ unit }) => compareUnits(unit, holdersOf(last).at(-1)?.unit ?? "") > 0) ?? queue[0];
  if (!next) return { ...rest, proven, done };
  const holderOf = ({ unit, ticket }: typeof next) => ({ unit, ticket });
  if (changeOf(next.ticket) !== proven) return { ...rest, ...holderOf(next), done: 0 };
  const alike = queue.filter((each) => each !== next && changeOf(each.ticket) === proven);
  const batch = Math.min(next.batch, ...alike.map(({ batch }) => batch));
  return { ...rest, ...holderOf(next), others: alike.slice(0, batch - 1).map(holderOf), proven, done };
}
