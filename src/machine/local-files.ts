import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { keepHeapSmall } from "./heap.ts";
import type { Files } from "./host.ts";

const LARGE = 2 << 20;

export const localFiles: Files = {
  list: (directory) => unlessMissing(() => fs.readdirSync(directory).sort()) ?? [],
  readLink: (path) => unlessMissing(() => (fs.lstatSync(path).isSymbolicLink() ? fs.readlinkSync(path) : undefined)),
  remove: (path) => fs.rmSync(path, { recursive: true, force: true }),
  chown: (path, uid, gid) => fs.lchownSync(path, uid, gid),
  write: (path, content, mode) => replaceFile(path, content, mode),
  copy: (source, path, mode) => replaceFile(path, chunksOf(source), mode),
  link: (target, path) => replace(path, (draft) => fs.symlinkSync(target, draft)),

  read(path) {
    const text = unlessMissing(() => fs.readFileSync(path, "utf8"));
    if (text && text.length > LARGE) keepHeapSmall();
    return text;
  },

  stat(path) {
    const stats = unlessMissing(() => fs.statSync(path));
    if (!stats) return undefined;
    const { size, uid, gid, mtimeMs } = stats;
    return {
      kind: stats.isDirectory() ? "directory" : "file",
      mode: stats.mode & 0o7777,
      size,
      uid,
      gid,
      modifiedMs: mtimeMs,
    };
  },

  rename(from, to) {
    fs.mkdirSync(dirname(to), { recursive: true });
    fs.renameSync(from, to);
  },
};

function replaceFile(path: string, content: string | Iterable<Buffer>, mode: number): void {
  replace(path, (draft) => {
    const file = fs.openSync(draft, "wx", mode);
    try {
      fs.fchmodSync(file, mode);
      for (const chunk of typeof content === "string" ? [content] : content) fs.writeFileSync(file, chunk);
      // Without this, a power cut could leave the new name on an empty file.
      fs.fsyncSync(file);
    } finally {
      fs.closeSync(file);
    }
  });
}

/** The draft's name is fixed, so one left by a killed hook is cleared by the next. The machine lock rules out a race. */
function replace(path: string, create: (draft: string) => void): void {
  const draft = join(dirname(path), `.${basename(path)}.new`);
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(draft, { force: true });
  create(draft);
  fs.renameSync(draft, path);
}

function* chunksOf(path: string): Generator<Buffer> {
  const file = fs.openSync(path, "r");
  const buffer = Buffer.allocUnsafe(1 << 20);
  try {
    for (let size = fs.readSync(file, buffer); size > 0; size = fs.readSync(file, buffer))
      yield buffer.subarray(0, size);
  } finally {
    fs.closeSync(file);
  }
}

function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
