import { posix } from "node:path";
import { option, parseDuration } from "../../../juju/index.ts";
import { DEFAULT_DATA } from "../paths.ts";

export const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

/** Seconds, or undefined for never. systemd's calendar repeats evenly only what divides an hour or a day. */
function parseInterval(text: string): number | undefined {
  const seconds = text ? parseDuration(text) / 1000 : 0;
  if (seconds === 0) return undefined;
  const [step, period] = seconds < HOUR ? [MINUTE, HOUR] : [HOUR, DAY];
  if (seconds % step !== 0 || period % seconds !== 0) {
    throw new Error(`"${text}" is neither minutes that divide an hour nor hours that divide a day (such as 15m or 6h)`);
  }
  return seconds;
}

function parseCount(count: number): number {
  if (count < 1) throw new Error(`${count} is less than 1. To take no snapshots, set backup_interval=0`);
  return count;
}

function parseDirectory(text: string): string {
  if (!/^\/[\w ./@:+-]+$/.test(text))
    throw new Error(`"${text}" is not an absolute path of plain characters (such as /srv/backups)`);
  const path = posix.resolve(text);
  if (`${path}/`.startsWith(`${DEFAULT_DATA}/`))
    throw new Error(`${path} is among etcd's own data: choose another (such as /srv/backups)`);
  return path;
}

export const backupOptions = {
  backup_interval: option.string({
    description:
      "How often each unit takes and verifies a snapshot: minutes that divide an hour, or hours that divide a day. Each unit has its own moment in the interval. Empty or `0` stands for never.",
    default: "6h",
    parse: parseInterval,
  }),
  backup_keep: option.int({
    description: "How many scheduled snapshots each unit keeps. It deletes no file that it did not write.",
    default: 8,
    parse: parseCount,
  }),
  backup_directory: option.string({
    description: "Where each unit keeps its scheduled snapshots. A mount from another machine outlasts this one.",
    default: "/var/backups/etcd",
    parse: parseDirectory,
  }),
};
