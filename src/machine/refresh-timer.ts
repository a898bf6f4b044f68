import { DAY, staggered, timeOfDay } from "./calendar.ts";
import type { Host } from "./host.ts";
import { machineNote } from "./record.ts";
import { haveSnapd } from "./snaps.ts";
import { DAY_MS } from "./time.ts";

/** As snapd spells them, in the order of `Date.getDay`. */
export const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

const givenOn = ({ files }: Host) => machineNote(files, "refresh-timer");

/** The timer that any charm on this machine has last given to snapd. */
export const givenRefreshTimer = (host: Host): string | undefined => givenOn(host).read();

/** Notes that an operator has chosen the timer by some charm's option, so that no other charm's default replaces it. */
export const chosenTimer = ({ files }: Host) => machineNote(files, "refresh-timer-chosen");

/** Tells snapd when it may update the machine's snaps. Only a change is passed on, so an operator's later setting stands. */
export async function ensureRefreshTimer(host: Host, timer: string): Promise<void> {
  const apply = () => haveSnapd("schedule snapd's refreshes", host, ["set", "system", `refresh.timer=${timer}`]);
  const given = givenOn(host);
  if (given.read() !== timer) await apply().then(() => given.write(timer));
}

const MONTHLY = /^([a-z]{3}[1-5])(,\d\d:\d\d)?$/;

/** Once a month: on the day that snapd has, if it has one, and at the unit's own time. */
export async function monthlyTimer(host: Host, unit: string): Promise<string> {
  const current = (await host.run("snap", ["get", "system", "refresh.timer"])).stdout.trim();
  const day = MONTHLY.exec(current)?.[1] ?? furthestDay(host.clock.now());
  return `${day},${timeOfDay(staggered(unit, DAY)).slice(0, 5)}`;
}

/** Yesterday's place in its month, such as `thu2` for the second Thursday: the day that is longest in coming round. */
function furthestDay(now: Date): string {
  const yesterday = new Date(now.getTime() - DAY_MS);
  return `${WEEKDAYS[yesterday.getUTCDay()]}${Math.ceil(yesterday.getUTCDate() / 7)}`;
}
