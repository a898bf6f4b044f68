import * as v from "valibot";
import { RECORDS, StoredRecord } from "../../machine/record.ts";
import { WEEKDAYS } from "../../machine/refresh-timer.ts";
import { haveSnapd } from "../../machine/snaps.ts";
import { DAY_MS } from "../../machine/time.ts";
import type { Etcd } from "./declarations.ts";
import { installEtcd } from "./install.ts";
import { staggered, timeOfDay } from "./stagger.ts";

const MONTHLY = /^([a-z]{3}[1-5])(,\d\d:\d\d)?$/;

const applied = v.object({ option: v.string(), timer: v.string() });

/** Applies `snapd_refresh`, and resolves to the timer that it stands for. */
export async function scheduleRefreshes({ host, model, options, need }: Etcd): Promise<string> {
  const option = options.snapd_refresh;
  const record = new StoredRecord(host.files, `${RECORDS}/snapd-refresh.json`, 1, applied);
  const last = record.read();
  // Earlier charms gave `max` no time of day, and so every member the same midnight.
  if (last?.option === option && (option !== "max" || last.timer.includes(":"))) return last.timer;

  // snapd takes no settings until it has a snap.
  await need(installEtcd);
  const current = (await host.run("snap", ["get", "system", "refresh.timer"])).stdout.trim();
  const day = MONTHLY.exec(current)?.[1] ?? furthestDay(host.clock.now());
  const time = timeOfDay(staggered(model.unit.name, DAY_MS / 1000)).slice(0, 5);
  const timer = option === "max" ? `${day},${time}` : option;
  if (timer !== current) await haveSnapd("apply snapd_refresh", host, ["set", "system", `refresh.timer=${timer}`]);
  record.write({ option, timer });
  return timer;
}

/** Yesterday's place in its month, such as `thu2` for the second Thursday: the day that is longest in coming round. */
function furthestDay(now: Date): string {
  const yesterday = new Date(now.getTime() - DAY_MS);
  return `${WEEKDAYS[yesterday.getUTCDay()]}${Math.ceil(yesterday.getUTCDate() / 7)}`;
}
