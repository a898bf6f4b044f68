/** Copying data of any size, with room checked first. */

import { basename } from "node:path";
import { runTo, SetupError } from "./command.ts";
import type { Host } from "./host.ts";

/** For a command that works through gigabytes. */
export const SLOW = { timeoutMs: 30 * 60_000 };

/** Bytes that can be written under `directory`. */
export async function freeSpace(host: Host, directory: string): Promise<number> {
  const output = await runTo(`measure ${directory}`, host, ["df", "--output=avail", "--block-size=1", directory]);
  return Number(output.trim().split(/\s+/).at(-1));
}

/** Fails unless `directory` has room for a copy of `source`. */
export async function requireRoom(host: Host, source: string, directory: string): Promise<void> {
  host.files.makeDirectory(directory);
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
