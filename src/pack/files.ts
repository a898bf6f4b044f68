import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

/** A file of a charm. */
export interface CharmFile {
  /** From the charm's root, with forward slashes. */
  readonly path: string;
  readonly content: string | Uint8Array;
  readonly executable?: boolean;
}

/** One of two modes, so that the builder's umask leaves no mark on a charm. */
export function modeOf(file: CharmFile): number {
  return file.executable ? 0o755 : 0o644;
}

/** Every file under a folder, if it exists. Like charmcraft, it follows symbolic links. */
export async function readTree(folder: string, prefix = ""): Promise<CharmFile[]> {
  if (!existsSync(folder)) return [];
  const files: CharmFile[] = [];
  for (const name of await readdir(folder)) {
    const source = join(folder, name);
    const info = await stat(source);
    if (info.isDirectory()) files.push(...(await readTree(source, `${prefix}${name}/`)));
    else files.push({ path: prefix + name, content: await readFile(source), executable: (info.mode & 0o100) !== 0 });
  }
  return files;
}

export async function writeTree(folder: string, files: readonly CharmFile[]): Promise<void> {
  for (const file of files) {
    await createAtomically(join(folder, file.path), (draft) => writeFile(draft, file.content, { mode: modeOf(file) }));
  }
}

/** Has `create` make a file or folder under another name, which becomes `path` only once it is whole. */
export async function createAtomically(path: string, create: (draft: string) => Promise<void>): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.draft-${randomUUID()}`);
  try {
    await create(draft);
    await rename(draft, path);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
