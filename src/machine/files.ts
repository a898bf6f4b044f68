import { SetupError } from "./command.ts";
import type { Files, Owner } from "./host.ts";
import { findOwner } from "./users.ts";

/** For keys, tokens and whatever embeds them. */
export const PRIVATE = 0o600;
export const PRIVATE_DIRECTORY = 0o700;
export const PUBLIC = 0o644;
export const EXECUTABLE = 0o755;

export interface DirectorySpec {
  readonly path: string;
  readonly mode: number;
  /** `user` or `user:group`, which have to exist, or their numbers. Without one, what is made is root's. */
  readonly owner?: string | Owner;
}

export interface FileSpec extends DirectorySpec {
  readonly content: string;
}

const ownerOf = (files: Files, { path, owner }: DirectorySpec): Owner | undefined =>
  typeof owner === "string" ? findOwner(files, owner, path) : owner;

export function isCurrent(files: Files, file: FileSpec): boolean {
  const [info, owner] = [files.stat(file.path), ownerOf(files, file)];
  const isOwned = !owner || (info?.uid === owner.uid && info.gid === owner.gid);
  return isOwned && info?.mode === file.mode && files.read(file.path) === file.content;
}

/** Returns whether it had to write. */
export function ensureFile(files: Files, file: FileSpec): boolean {
  if (isCurrent(files, file)) return false;
  files.write(file.path, file.content, file.mode, ownerOf(files, file));
  return true;
}

/** What is in it keeps its own modes and owners. Missing parents are root's, and open to all. */
export function ensureDirectory(files: Files, directory: DirectorySpec): void {
  const { path, mode } = directory;
  const [info, owner] = [files.stat(path), ownerOf(files, directory)];
  if (info?.kind === "file") throw new SetupError(`Cannot make the directory ${path}: a file is in its place`);
  if (!info) files.makeDirectory(path);
  if (info?.mode !== mode) files.chmod(path, mode);
  if (owner && (info?.uid !== owner.uid || info.gid !== owner.gid)) files.chown(path, owner.uid, owner.gid);
}

export function ensureLink(files: Files, target: string, path: string): void {
  if (files.readLink(path) !== target) files.link(target, path);
}

export function ensureAbsent(files: Files, ...paths: string[]): void {
  for (const path of paths) if (files.readLink(path) !== undefined || files.stat(path)) files.remove(path);
}

/** A private file that belongs to the owner of `home`. Nothing is written if the machine has no such user. */
export function ensureHomeFile(files: Files, home: string, name: string, content: string): void {
  const owner = files.stat(home);
  if (!owner) return;
  const parts = name.split("/");
  const paths = parts.map((_, depth) => [home, ...parts.slice(0, depth + 1)].join("/"));
  // The user controls these paths, and could use a link to aim root's write at any directory.
  if (paths.some((path) => files.readLink(path) !== undefined)) return;
  if (paths.some((path, depth) => files.stat(path)?.kind === (depth < parts.length - 1 ? "file" : "directory"))) return;
  ensureFile(files, { path: `${home}/${name}`, content, mode: PRIVATE });
  for (const path of paths) if (files.stat(path)?.uid !== owner.uid) files.chown(path, owner.uid, owner.gid);
}
