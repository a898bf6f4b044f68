import { type Release, readRelease } from "../../../interfaces/kube-control/index.ts";
import { compareUnits } from "../../../juju/index.ts";
import { ensureSnaps, NODE_SNAPS, type SnapSet } from "../../../kubernetes/node/snaps.ts";
import { compareText, compareVersions } from "../../../machine/order.ts";
import { chosenTimer, ensureRefreshTimer, WEEKDAYS } from "../../../machine/refresh-timer.ts";
import { installedSnap, seriesOf } from "../../../machine/snaps.ts";
import { nameNode } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { ownOrder } from "./campaign.ts";
import { awaitOtherApiServer, connectLocally, turns } from "./turns.ts";

export const COMPONENTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** The API server comes first, since nothing else may be newer than it. */
export const SNAPS: SnapSet<ControlPlane> = {
  snaps: [...COMPONENTS.map((name) => ({ name })), ...NODE_SNAPS],
  turns,
  gate: awaitOtherApiServer,
  order: ownOrder,
  name: nameNode,
  client: connectLocally,
};

export const installSnaps = (context: ControlPlane) => ensureSnaps(context, SNAPS);

/** Of all the API servers. Workers and add-ons follow it, so that neither is ever ahead of one. */
export async function oldestRelease({ host, relations, need }: ControlPlane): Promise<Release> {
  await need(installSnaps);
  const { version = "", channel = "" } = installedSnap(host, "kube-apiserver") ?? {};
  const own = { version, channel: `${seriesOf(version)}/${channel.split("/")[1] ?? "stable"}` };
  await relations.peer.announce({ "release.v1": JSON.stringify(own) });
  const others = (await relations.peer.others()).flatMap(({ data }) => readRelease(data) ?? []);
  const isOlder = (a: Release, b: Release) =>
    compareVersions(a.version, b.version) || compareText(a.channel, b.channel);
  return [own, ...others].sort(isOlder)[0] ?? own;
}

export async function publishRelease({ model, relations, need }: ControlPlane): Promise<void> {
  const release = await need(oldestRelease);
  if (await model.unit.isLeader()) await relations["kube-control"].publishRelease(release);
}

const HOURS_IN_A_WEEK = 7 * 24;
/** Units with neighbouring numbers are a day apart, which leaves time to notice a bad release. */
const STRIDE_HOURS = 25;

/** snapd restarts a snap's daemons as it applies a patch release, so each unit has 20 minutes of the week to itself. */
export async function staggerRefreshes({ host, model, options, relations, need }: ControlPlane): Promise<void> {
  if (!options["stagger-snap-refreshes"] || chosenTimer(host).read()) return;
  const units = (await relations.peer.everyone()).map(({ unit }) => unit);
  // snapd takes no settings until it has a snap.
  await need(installSnaps);
  await ensureRefreshTimer(host, timerOf(model.unit.name, units));
}

/** Follows from the unit's number, so that it stays as others come and go. In a clash, the older unit keeps its hour. */
export function timerOf(unit: string, units: readonly string[]): string {
  const taken = new Set<number>();
  let slot = 0;
  for (const each of units.filter((other) => compareUnits(other, unit) <= 0).sort(compareUnits)) {
    slot = (Number(each.split("/")[1]) * STRIDE_HOURS) % HOURS_IN_A_WEEK;
    while (taken.has(slot) && taken.size < HOURS_IN_A_WEEK) slot = (slot + 1) % HOURS_IN_A_WEEK;
    taken.add(slot);
  }
  const hour = `${slot % 24}`.padStart(2, "0");
  return `${WEEKDAYS[Math.floor(slot / 24)]},${hour}:00-${hour}:20`;
}
