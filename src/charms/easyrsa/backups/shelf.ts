/** The directory of backups on a unit. */

import { ActionFailure } from "../../../juju/index.ts";
import type { Destination } from "../../../machine/archive.ts";
import type { Files, Host } from "../../../machine/host.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { privateDirectory } from "../../../machine/scratch.ts";

export const SHELF = `${UBUNTU_HOME}/easyrsa_backup`;

export function parseName(name: string): string {
  if (!/^[^/\0]{1,255}$/.test(name) || name === "." || name === "..")
    throw new Error(`"${name}" is not the name of a file in ${SHELF} (such as one that list-backups shows)`);
  return name;
}

/** Leaves out the hidden draft that a killed backup may leave. */
export const listBackups = (files: Files): string[] => files.list(SHELF).filter((name) => !name.startsWith("."));

export function findBackup(files: Files, name: string): string {
  requirePlainShelf(files);
  const path = `${SHELF}/${name}`;
  if (files.stat(path)?.kind !== "file") throw new ActionFailure(`There is no backup named ${name}: run list-backups`);
  return path;
}

/** Where a backup made now goes. */
export async function placeBackup(host: Host, suffix = ""): Promise<Destination> {
  requirePlainShelf(host.files);
  const owner = host.files.stat(UBUNTU_HOME);
  await privateDirectory(host, SHELF);
  if (owner) host.files.chown(SHELF, owner.uid, owner.gid);
  const time = host.clock.now().toISOString().slice(0, 19).replace("T", "_").replaceAll(":", "-");
  return { path: `${SHELF}/easyrsa-${time}${suffix}.tar.gz`, owner };
}

/** Its owner could use a link to aim root's work at any directory. */
export function requirePlainShelf(files: Files): void {
  if (files.readLink(SHELF) !== undefined || files.stat(SHELF)?.kind === "file")
    throw new ActionFailure(`${SHELF} is a link or a file: make it a directory`);
}
