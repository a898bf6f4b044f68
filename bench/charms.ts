import { existsSync, readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { uploadCharm } from "../lab/src/client/uploads.ts";
import type { StoredCharm } from "../lab/src/controller/unit-files.ts";
import { sha256 } from "../lab/src/supplies/cache.ts";
import { parseDescription } from "../src/pack/parse-description.ts";

/** The digest tells whether a lab that was kept already runs this archive. */
export interface UploadedCharm extends StoredCharm {
  readonly digest: string;
}

export const archiveOf = (folder: string, charm: string): string => join(folder, `${charm}.charm`);

export const digestOf = async (archive: string): Promise<string> => sha256(await readFile(archive));

export async function upload(archive: string): Promise<UploadedCharm> {
  return { ...(await uploadCharm(archive)), digest: await digestOf(archive) };
}

/** Any charm, already unpacked. Its units get copies of the folder. */
export async function readUnpacked(directory: string): Promise<StoredCharm> {
  const folder = resolve(directory);
  if (!existsSync(join(folder, "dispatch"))) throw new Error(`${folder} is not an unpacked charm: it has no dispatch.`);
  const description = await parseDescription((name) => readFile(join(folder, name), "utf8").catch(() => undefined));
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));
  return { ...description, folder, paths };
}
