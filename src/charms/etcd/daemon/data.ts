/** The member's data on disk. Nothing here deletes any: what is in the way is set aside. */

import { basename } from "node:path";
import { runTo, SetupError } from "../../../machine/command.ts";
import type { Host } from "../../../machine/host.ts";
import type { Etcd } from "../declarations.ts";
import { COMMON, CONFIG, DEFAULT_DATA, MOUNT_POINT, SNAP_HOME, VOLUME_DATA } from "../paths.ts";
import { type Config, type Seat, writeConfig } from "./config.ts";
import { stopEtcd } from "./unit.ts";

export const SLOW = { timeoutMs: 30 * 60_000 };

export const hasData = ({ files }: Host, dataDir: string): boolean => !!files.stat(`${dataDir}/member/wal`);

/** Where the member that `config` describes has its data, if it has any. */
export function findData(host: Host, config: Config | undefined): string | undefined {
  if (!config) return !host.files.stat(CONFIG) && hasData(host, DEFAULT_DATA) ? DEFAULT_DATA : undefined;
  // Early Python charms left the directory to etcd. Any other place may hold a stale copy, so none is searched.
  const early = config.isPythons && config.dataDir === DEFAULT_DATA ? [`${DEFAULT_DATA}/${config.name}.etcd`] : [];
  return [config.dataDir, ...early].find((dataDir) => hasData(host, dataDir));
}

/** The daemon must be stopped. */
export function setDataAside({ host, log }: Etcd, dataDir: string): void {
  if (!host.files.stat(`${dataDir}/member`)) return;
  // On the same filesystem, and out of what snapd copies for each revision.
  const root = dataDir.startsWith(`${SNAP_HOME}/`) ? COMMON : dataDir === VOLUME_DATA ? MOUNT_POINT : dataDir;
  let path = `${root}/set-aside/member-${host.clock.now().toISOString().replaceAll(":", "")}`;
  while (host.files.stat(path)) path += "+";
  host.files.rename(`${dataDir}/member`, path);
  log.warn(`Moved the data in ${dataDir}, which is no longer in use, to ${path}`);
}

/** Bytes that can be written under `directory`. */
export async function freeSpace(host: Host, directory: string): Promise<number> {
  const output = await runTo(`measure ${directory}`, host, ["df", "--output=avail", "--block-size=1", directory]);
  return Number(output.trim().split(/\s+/).at(-1));
}

/** Fails unless `directory` has room for a copy of `source`. */
export async function requireRoom(host: Host, source: string, directory: string): Promise<void> {
  await runTo(`make ${directory}`, host, ["install", "--directory", "--mode=0700", `${directory}/.incoming`]);
  host.files.remove(`${directory}/.incoming`);
  const needed = Number.parseInt(await runTo(`measure ${source}`, host, ["du", "--summarize", "--bytes", source]), 10);
  if (needed > (await freeSpace(host, directory))) {
    throw new SetupError(`${directory} lacks room for ${Math.ceil(needed / 2 ** 20)} MiB of data: free some`);
  }
}

/** Copies a directory, across filesystems, to `directory/name`. That appears only once it is whole and on disk. */
export async function copyInto(host: Host, source: string, directory: string, name: string): Promise<void> {
  const draft = `${directory}/.incoming`;
  host.files.remove(draft);
  try {
    await runTo(`copy the data to ${directory}`, host, ["cp", "--archive", source, draft], SLOW);
    await runTo(`copy the data to ${directory}`, host, ["sync", "--file-system", draft], SLOW);
    host.files.rename(draft, `${directory}/${name}`);
  } finally {
    host.files.remove(draft);
  }
}

/** Copies a directory as it is, for work that must not touch the original. */
export async function copyTo(host: Host, source: string, directory: string): Promise<void> {
  await requireRoom(host, source, directory);
  await runTo("copy the data", host, ["cp", "--archive", source, `${directory}/${basename(source)}`], SLOW);
}

/** Stops the member and takes its data to `seat.dataDir`. Until the config says so, the old place is the true one. */
export async function moveData(context: Etcd, from: string, seat: Seat): Promise<void> {
  const { host } = context;
  await requireRoom(host, `${from}/member`, seat.dataDir);
  await stopEtcd(host);
  setDataAside(context, seat.dataDir);
  await copyInto(host, `${from}/member`, seat.dataDir, "member");
  writeConfig(host, seat);
  setDataAside(context, from);
}
