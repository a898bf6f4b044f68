import { compareText } from "../../machine/order.ts";
import type { JujuEvent } from "../event.ts";
import type { Key, Kind } from "./cache.ts";

/** What others write. Events announce every change, so these go stale only when an event is skipped. */
const ANNOUNCED: readonly Kind[] = ["relations", "members", "app-name", "bag"];

/** Enough to get through two relations of 1,000 units in under 50 rounds. */
const SLICE = 43;

/** Whether the unit may have missed anything at all, or an operator is waiting for a fresh answer. */
export const doubtsEverything = ({ kind, name }: JujuEvent): boolean =>
  kind === "action" || ["install", "start", "upgrade-charm"].includes(name);

/** Whether the event adds to the `listed` relations of its endpoint, or ends one. An agent that restarts may skip `-created`. */
export function changesRelations({ name, relation }: JujuEvent, listed: readonly number[] | undefined): boolean {
  return !!relation && (/-relation-(created|broken)$/.test(name) || listed?.includes(relation.id) === false);
}

/** The entries that an event says may have changed. */
export function namedBy(event: JujuEvent, keys: readonly Key[], isListChanged: boolean): Key[] {
  if (event.name === "config-changed") return keys.filter(([kind]) => kind === "config" || kind === "network");
  if (!event.relation) return [];

  const { id, endpoint, unit, departingUnit } = event.relation;
  const ofRelation = keys.filter(([, , relation]) => relation === `${id}`);
  if (isListChanged) return [["relations", endpoint], ...ofRelation];
  return ofRelation.filter(([kind, owner = ""]) => {
    if (kind === "members") return !event.name.endsWith("-changed");
    return kind === "bag" && (owner === unit || owner === departingUnit || !owner.includes("/"));
  });
}

/**
 * What one `update-status` checks: all that is the unit's own, since `juju exec` can change that unannounced, and the
 * slice of the rest that follows `cursor`. A round starts where there is no cursor.
 */
export function nextSlice(keys: readonly Key[], cursor = ""): { keys: Key[]; cursor: string | undefined } {
  const ahead = keys
    .filter(([kind]) => ANNOUNCED.includes(kind))
    .map((key) => ({ key, id: key.join(" ") }))
    .filter(({ id }) => id > cursor)
    .sort((a, b) => compareText(a.id, b.id));
  // A resource arrives with `upgrade-charm`, which doubts everything, and so does a hook that fails.
  const own = keys.filter(([kind]) => kind !== "resource" && !ANNOUNCED.includes(kind));
  return {
    keys: [...own, ...ahead.slice(0, SLICE).map(({ key }) => key)],
    cursor: ahead.length > SLICE ? ahead[SLICE - 1]?.id : undefined,
  };
}
