import * as v from "valibot";
import { blocked } from "../../../juju/index.ts";
import { SetupError } from "../../../machine/command.ts";
import type { Host } from "../../../machine/host.ts";
import { RECORDS, StoredRecord } from "../../../machine/record.ts";
import { ensureRefreshTimer, WEEKDAYS } from "../../../machine/refresh-timer.ts";
import { DAY_MS } from "../../../machine/time.ts";
import type { Etcd } from "../declarations.ts";
import { installedSeries } from "./snap.ts";

const MONTHLY = /^([a-z]{3}[1-5])(,\d\d:\d\d)?$/;

const applied = v.object({ option: v.string(), timer: v.string() });

/** Applies `snapd_refresh`, and resolves to the timer that it stands for. An operator's later setting stands. */
export async function scheduleRefreshes({ host, model, options }: Etcd): Promise<string | undefined> {
  const option = options.snapd_refresh;
  const record = new StoredRecord(host.files, `${RECORDS}/snapd-refresh.json`, 1, applied);
  const last = record.read();
  if (last?.option === option) return last.timer;
  // snapd takes no settings until it has a snap.
  if (!installedSeries(host)) return undefined;

  const timer = option === "max" ? await monthlyTimer(host, model.unit.name) : option;
  await ensureRefreshTimer(host, timer).catch((error) => {
    if (!(error instanceof SetupError)) throw error;
    const mend = `juju config ${model.app.name} --reset snapd_refresh`;
    throw blocked(`Cannot apply snapd_refresh. ${error.message}`, {
      subject: "option snapd_refresh",
      mend,
      isBrief: true,
    });
  });
  record.write({ option, timer });
  return timer;
}

/** On the day that snapd has, if it has one, and at the unit's own time. */
async function monthlyTimer(host: Host, unit: string): Promise<string> {
  const current = (await host.run("snap", ["get", "system", "refresh.timer"])).stdout.trim();
  const day = MONTHLY.exec(current)?.[1] ?? furthestDay(host.clock.now());
  return `${day},${timeOfDay(staggered(unit, DAY_MS / 1000)).slice(0, 5)}`;
}

/** Yesterday's place in its month, such as `thu2` for the second Thursday: the day that is longest in coming round. */
function furthestDay(now: Date): string {
  const yesterday = new Date(now.getTime() - DAY_MS);
  return `${WEEKDAYS[yesterday.getUTCDay()]}${Math.ceil(yesterday.getUTCDate() / 7)}`;
}

const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** A unit's own moment in a period, from 0 to `length` - 1. Units whose numbers are close are always far apart. */
export function staggered(unit: string, length: number): number {
  const number = Number(unit.slice(unit.indexOf("/") + 1));
  return Math.floor((((number + 1) * GOLDEN_RATIO) % 1) * length);
}

/** `HH:MM:SS`, from the seconds since midnight. */
export const timeOfDay = (seconds: number): string => new Date(seconds * 1000).toISOString().slice(11, 19);
