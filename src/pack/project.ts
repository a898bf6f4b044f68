import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { rootProjectFiles } from "./charmcraft.ts";
import { type CompileOptions, compileCharm } from "./compile.ts";
import { PackError } from "./errors.ts";
import { type CharmFile, writeTree } from "./files.ts";
import { layout } from "./layout.ts";
import { referencePage } from "./reference.ts";
import { terraformFiles } from "./terraform.ts";

// What is particular to this project's own charms. The rest of the packer takes any charm's folder.

const ROOT_CHARM = "kubernetes-control-plane";

export const shippingRules: CompileOptions = {
  forbidden: [
    join(layout.code, "testing"),
    join(layout.code, "partners"),
    join(layout.code, "pack"),
    join(layout.root, "lab"),
  ],
};

/** The folders of the named charms, or of all if none is named. */
export async function charmFolders(names: readonly string[] = []): Promise<string[]> {
  const entries = await readdir(layout.charms, { withFileTypes: true });
  const known = entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort();
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw new PackError(`There is no charm "${unknown}". The charms are ${known.join(", ")}.`);
  return known.filter((name) => names.length === 0 || names.includes(name)).map((name) => join(layout.charms, name));
}

/** The text of each bundle, by the name of its file without `.yaml`. */
export async function readBundles(): Promise<Record<string, string>> {
  const files = (await readdir(layout.bundles)).filter((file) => file.endsWith(".yaml")).sort();
  const read = async (file: string) => [basename(file, ".yaml"), await readFile(join(layout.bundles, file), "utf8")];
  return Object.fromEntries(await Promise.all(files.map(read)));
}

/** The committed files that derive from the charms' declarations and the bundles. */
export async function generatedFiles(): Promise<CharmFile[]> {
  const charms = await Promise.all((await charmFolders()).map((folder) => compileCharm(folder, shippingRules)));
  const ofEachCharm = charms.flatMap(({ description }) => [
    { path: `docs/reference/charms/${description.metadata.name}.md`, content: referencePage(description) },
    ...(description.metadata.name === ROOT_CHARM ? rootProjectFiles(description) : []),
  ]);
  const metadata = charms.map(({ description }) => description.metadata);
  return [...ofEachCharm, ...terraformFiles(await readBundles(), metadata)];
}

export async function generate(): Promise<void> {
  await writeTree(layout.root, await generatedFiles());
}
