import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll } from "vitest";
import { writeTree } from "../../../src/pack/files.ts";

export const greeter = fileURLToPath(new URL("greeter", import.meta.url));

/**
 * Returns what makes new folders, with a space in their path, that last as long as the calling test file.
 * Files that start with `#!` are executable.
 */
export function useFolders() {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "pack test ")));
  afterAll(() => rmSync(scratch, { recursive: true }));

  return async function folderWith(files: Record<string, string> = {}) {
    const folder = mkdtempSync(join(scratch, "folder-"));
    await writeTree(
      folder,
      Object.entries(files).map(([path, content]) => ({ path, content, executable: content.startsWith("#!") })),
    );
    return folder;
  };
}
