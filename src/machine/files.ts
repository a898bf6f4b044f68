import type { Files } from "./host.ts";

/** For keys, tokens and whatever embeds them. */
export const PRIVATE = 0o600;
export const PUBLIC = 0o644;
export const EXECUTABLE = 0o755;

export interface FileSpec {
  readonly path: string;
  readonly content: string;
  readonly mode: number;
}

export function isCurrent(files: Files, { path, content, mode }: FileSpec): boolean {
  return files.read(path) === content && files.stat(path)?.mode === mode;
}

/** Returns whether it had to write. */
export function ensureFile(files: Files, file: FileSpec): boolean {
  if (isCurrent(files, file)) return false;
  files.write(file.path, file.content, file.mode);
  return true;
}

export function ensureLink(files: Files, target: string, path: string): void {
  if (files.readLink(path) !== target) files.link(target, path);
}

export function ensureAbsent(files: Files, path: string): void {
  if (files.readLink(path) !== undefined || files.stat(path)) files.remove(path);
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
