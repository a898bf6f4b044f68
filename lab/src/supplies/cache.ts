import { hash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { join, relative } from "node:path";
import { runTool } from "./tools.ts";

export const CACHE_DIR = "/var/cache/ck-lab";

/** Raise this when the code that builds an entry changes what it makes. */
const FORMAT = 1;

const SCRATCH_NAME = /^\.building-(\d+)-/;

export interface Recipe {
  readonly name: string;
  /** Whatever the result depends on. Other inputs make another entry. */
  readonly inputs: unknown;
  /** Fills `out`, which becomes the entry. `scratch` is thrown away. */
  build(out: string, scratch: string): Promise<void>;
}

/** Returns the recipe's folder, building it first if need be. It appears by one rename, so it is whole or absent. */
export async function cached(recipe: Recipe, cacheDir = CACHE_DIR): Promise<string> {
  const entry = join(cacheDir, `${recipe.name}-v${FORMAT}-${sha256(JSON.stringify(recipe.inputs)).slice(0, 12)}`);
  // Private, because it holds set-uid programs that get no security updates.
  await mkdir(cacheDir, { recursive: true, mode: 0o700 });
  await removeAbandonedBuilds(cacheDir);
  if (existsSync(entry)) return entry;

  const scratch = await mkdtemp(join(cacheDir, `.building-${process.pid}-`));
  try {
    const out = join(scratch, "out");
    await mkdir(out);
    await recipe.build(out, scratch);
    await rename(out, entry).catch((error: unknown) => {
      const builtMeanwhile = existsSync(entry);
      if (!builtMeanwhile) throw error;
    });
  } finally {
    await runTool(["rm", "-rf", "--one-file-system", scratch]);
  }
  return entry;
}

async function removeAbandonedBuilds(cacheDir: string): Promise<void> {
  for (const name of await readdir(cacheDir)) {
    const builder = SCRATCH_NAME.exec(name)?.[1];
    if (builder && !existsSync(`/proc/${builder}`)) await rm(join(cacheDir, name), { recursive: true, force: true });
  }
}

export function sha256(content: string | Uint8Array): string {
  return hash("sha256", content);
}

/** Changes whenever a file under `folder` does. */
export function digestOfFolder(folder: string): string {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
  return sha256(files.map((file) => `${relative(folder, file)} ${sha256(readFileSync(file))}`).join("\n"));
}
