import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, stat } from "node:fs/promises";
import { defineCharm } from "../juju/charm.ts";
import { reasonOf } from "../machine/messages.ts";
import { PackError } from "./errors.ts";
import { writeTree } from "./files.ts";
import { dependencyFrom, readOwnManifest } from "./installation.ts";
import { type Language, templateFiles } from "./template.ts";

/** Makes `folder` the npm project of a new charm. */
export async function scaffold(name: string, folder: string, language: Language): Promise<void> {
  refuseBadName(name);
  await refuseOccupied(folder);
  await mkdir(folder, { recursive: true });
  const dependency = dependencyFrom(await realpath(folder));
  await writeTree(folder, templateFiles({ name, language, dependency, tools: readOwnManifest().devDependencies }));
}

function refuseBadName(name: string): void {
  try {
    defineCharm({ name, summary: "", description: "", steps: [] });
  } catch (error) {
    const rule = "Use lower-case letters, digits and hyphens, with a letter first and in every part, as in my-charm2";
    throw new PackError(`${reasonOf(error)}. ${rule}.`, { cause: error });
  }
}

async function refuseOccupied(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  if (!(await stat(folder)).isDirectory()) throw new PackError(`${folder} is a file. Name a new or empty folder.`);
  // A repository with nothing in it yet is a fine place to start.
  const [first] = (await readdir(folder)).filter((name) => name !== ".git").sort();
  if (first) throw new PackError(`${folder} is not empty: it has ${first}. Name a new or empty folder.`);
}
