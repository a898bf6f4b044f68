import { existsSync } from "node:fs";
import { mkdir, open, readdir, readFile, symlink } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { type Entry, type FileEntry, TextWriter, Uint8ArrayReader, ZipReader } from "@zip.js/zip.js";
import type { CharmDescription } from "../juju/description.ts";
import { reasonOf } from "../machine/messages.ts";
import { PackError } from "./errors.ts";
import { createAtomically } from "./files.ts";
import { parseDescription } from "./parse-description.ts";

const GIB = 2 ** 30;
const LARGEST_CHARM = 4 * GIB;
const LARGEST_TEXT = 16 * 2 ** 20;

export interface UnpackedCharm {
  readonly description: CharmDescription;
  /** Its files and links, from its root. */
  readonly paths: readonly string[];
}

/** The description in any `.charm` file, whatever language the charm is written in. */
export async function readCharm(archive: string): Promise<CharmDescription> {
  return withEntries(archive, describe);
}

/** Unpacks a `.charm` file, wholly or not at all, into a folder that is missing or empty. */
export async function unpackCharm(archive: string, destination: string): Promise<UnpackedCharm> {
  if (existsSync(destination) && (await readdir(destination)).length > 0) {
    throw new PackError(`Cannot unpack ${archive} into ${destination}, which is not empty.`);
  }
  return withEntries(archive, async (entries) => {
    const description = await describe(entries);
    await createAtomically(destination, (draft) => extract(entries, draft));
    return { description, paths: filesAmong(entries).map((entry) => entry.filename) };
  });
}

async function withEntries<T>(archive: string, use: (entries: Entry[]) => Promise<T>): Promise<T> {
  try {
    // The names are checked below, where the error can say which one is at fault.
    const options = { checkCrc32: true, filenameValidation: "tolerant", useWebWorkers: false } as const;
    const entries = await new ZipReader(new Uint8ArrayReader(await readFile(archive)), options).getEntries();
    const stray = entries.find(({ filename }) => filename.startsWith("/") || filename.split("/").includes(".."));
    if (stray) throw new PackError(`${stray.filename} leads out of the charm`);
    const size = entries.reduce((total, entry) => total + entry.uncompressedSize, 0);
    if (size > LARGEST_CHARM) throw new PackError(`it unpacks to more than ${LARGEST_CHARM / GIB} GiB`);
    return await use(entries);
  } catch (error) {
    throw new PackError(`Cannot read the charm ${archive}: ${reasonOf(error)}`, { cause: error });
  }
}

function describe(entries: readonly Entry[]): Promise<CharmDescription> {
  return parseDescription(async (name) => {
    const entry = filesAmong(entries).find(({ filename }) => filename === name);
    return entry && textOf(entry);
  });
}

async function extract(entries: readonly Entry[], root: string): Promise<void> {
  // Folders come first and links last, so nothing is ever written through a link.
  for (const { directory, filename } of entries) {
    await mkdir(join(root, directory ? filename : dirname(filename)), { recursive: true });
  }
  const files = filesAmong(entries);
  for (const file of files.filter((entry) => !entry.symlink)) await extractFile(file, join(root, file.filename));
  for (const link of files.filter((entry) => entry.symlink)) {
    const target = await textOf(link);
    if (!staysInside(link.filename, target)) {
      throw new PackError(`the link ${link.filename} leads out of the charm, to ${target}`);
    }
    await symlink(target, join(root, link.filename));
  }
}

async function extractFile(entry: FileEntry, path: string): Promise<void> {
  const file = await open(path, "wx");
  try {
    await entry.getData(new WritableStream({ write: (chunk) => file.appendFile(chunk) }));
    // A zip made on Windows has no modes.
    await file.chmod((entry.unixMode ?? 0) & 0o777 || 0o644);
  } finally {
    await file.close();
  }
}

function staysInside(link: string, target: string): boolean {
  // After a name, which may itself be a link, there is no telling from the text where `..` leads.
  const descent = target.replace(/^(\.\.?(\/|$))+/, "");
  if (target.startsWith("/") || descent.split("/").includes("..")) return false;
  return posix.join(posix.dirname(link), target).split("/")[0] !== "..";
}

function filesAmong(entries: readonly Entry[]): FileEntry[] {
  return entries.filter((entry) => !entry.directory);
}

function textOf(entry: FileEntry): Promise<string> {
  if (entry.uncompressedSize > LARGEST_TEXT) throw new PackError(`${entry.filename} is too large`);
  return entry.getData(new TextWriter());
}
