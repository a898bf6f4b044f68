import * as v from "valibot";
import type { Host } from "./host.ts";
import { RECORDS, StoredRecord } from "./record.ts";
import { haveSnapd } from "./snaps.ts";

/** As snapd spells them, in the order of `Date.getDay`. */
export const WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

/** Tells snapd when it may update the machine's snaps. Only a change is passed on, so an operator's later setting stands. */
export async function ensureRefreshTimer(host: Host, timer: string): Promise<void> {
  const record = new StoredRecord(host.files, `${RECORDS}/refresh-timer.json`, 1, v.string());
  if (record.read() === timer) return;
  await haveSnapd("schedule snapd's refreshes", host, ["set", "system", `refresh.timer=${timer}`]);
  record.write(timer);
}
