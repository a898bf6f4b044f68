/**
 * Who may restart. Each unit puts its claim in its own relation data, and one leader answers them all in its
 * application's. That answer changes once for each batch, however many units claim or finish meanwhile.
 */
import * as v from "valibot";
import { readUntrustedJson } from "../../machine/json.ts";
import type { BagChanges } from "../model/databag.ts";
import { compareUnits } from "../model/names.ts";
import type { Relation, RemoteUnit } from "../model/relation.ts";
import type { Bag } from "../tools/relations.ts";

const TICKET = "charm.v1.turn-ticket";
const BATCH = "charm.v1.turn-batch";
const PASSED = "charm.v1.turn-passed";
const HALT = "charm.v1.turn-halt";
export const GRANT = "charm.v1.turn";

/** A holder that has said nothing for this long is taken for dead. */
export const TURN_MS = 5 * 60_000;

export interface Claim {
  /** `<change>-<nonce>`. Each is new, so that an old grant never passes for the answer to it. */
  readonly ticket?: string;
  /** How many units may make the change at once, after the first. */
  readonly batch?: number;
  /** The last ticket in whose turn all went well. */
  readonly passed?: string;
  /** The changes that this unit has failed on. */
  readonly halts: readonly string[];
}

export const readClaim = (bag: Bag): Claim => ({
  ticket: bag[TICKET],
  batch: Number(bag[BATCH]) || undefined,
  passed: bag[PASSED],
  halts: bag[HALT]?.split(" ", 20) ?? [],
});

export const claimData = ({ ticket, batch = 1, passed, halts }: Claim): BagChanges => ({
  [TICKET]: ticket,
  [BATCH]: ticket && batch > 1 ? `${batch}` : undefined,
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
  /** The tickets of holders that fell silent. One that is alive takes another. */
  lapsed: v.optional(v.array(v.string()), []),
  /** The change that `done` units have come through. */
  proven: v.optional(v.string()),
  done: v.optional(v.number(), 0),
  /** For each change that has failed, where. */
  halts: v.optional(v.record(v.string(), v.string()), {}),
});
export type Grant = v.InferOutput<typeof grantSchema>;

export const readGrant = (bag: Bag): Grant => readUntrustedJson(grantSchema, bag[GRANT]) ?? v.parse(grantSchema, {});

export const holdersOf = ({ unit, ticket, others }: Grant) => (unit && ticket ? [{ unit, ticket }, ...others] : []);

/** Leader only. Answers the claims of `units`, and resolves to those that still have a part in it. */
export async function answerClaims(relation: Relation, units: readonly RemoteUnit[], now: number): Promise<string[]> {
  const claims = units.map(({ name, data }) => ({ unit: name, ...readClaim(data) }));
  claims.sort((a, b) => compareUnits(a.unit, b.unit));
  const grant = v.parse(grantSchema, nextGrant(claims, readGrant(await relation.ownApp.read()), now));
  relation.ownApp.update({ [GRANT]: JSON.stringify(grant) });
  const claimants = claims.filter(({ ticket, halts }) => ticket || halts.length > 0);
  return [...claimants, ...holdersOf(grant)].map(({ unit }) => unit);
}

function nextGrant(claims: readonly (Claim & { unit: string })[], last: Grant, now: number): Grant {
  const halts = Object.fromEntries(claims.flatMap(({ unit, halts }) => halts.map((change) => [change, unit])));
  const tickets = claims.flatMap(({ unit, ticket, batch = 1 }) => (ticket ? { unit, ticket, batch } : []));
  const granted = new Set(holdersOf(last).map(({ ticket }) => ticket));
  const held = tickets.filter(({ ticket }) => granted.has(ticket) || last.lapsed.includes(ticket));
  const queue = tickets.filter((each) => !held.includes(each));
  const isBusy = held.some(({ ticket }) => granted.has(ticket));
  const isOverdue = now - last.since >= TURN_MS;
  if (queue.length === 0 ? isBusy || granted.size === 0 : isBusy && !isOverdue) return { ...last, halts };

  const passed = claims.flatMap(({ passed }) => (passed && granted.has(passed) ? passed : []));
  // After a pause it is another rollout, even of a change that looks the same.
  const proven = changeOf(passed[0]) ?? (granted.size === 0 && isOverdue ? undefined : last.proven);
  const done = passed.length + (proven === last.proven ? last.done : 0);
  const rest = { since: now, lapsed: held.map(({ ticket }) => ticket), halts, others: [] };

  // The turn goes round, so that a unit that keeps asking starves no other.
  const next = queue.find(({ unit }) => compareUnits(unit, holdersOf(last).at(-1)?.unit ?? "") > 0) ?? queue[0];
  if (!next) return { ...rest, proven, done };
  if (changeOf(next.ticket) !== proven) return { ...rest, ...next, done: 0 };
  const alike = queue.filter((each) => each !== next && changeOf(each.ticket) === proven);
  const size = Math.min(next.batch, ...alike.map(({ batch }) => batch));
  return { ...rest, ...next, others: alike.slice(0, size - 1), proven, done };
}
