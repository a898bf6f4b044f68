import { existsSync } from "node:fs";
import { mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { CharmDescription } from "../juju/description.ts";
import type { Charm } from "../juju/index.ts";
import { reasonOf } from "../machine/messages.ts";
import { toYaml } from "../machine/yaml.ts";
import { type Bundle, type BundleOptions, bundle } from "./bundle.ts";
import { PackError } from "./errors.ts";
import { type CharmFile, readTree } from "./files.ts";
import { layout } from "./layout.ts";
import { noticesFor } from "./notices.ts";

/** All of a charm that is the same on every architecture: everything but its Node and its manifest. */
export interface CompiledCharm {
  readonly description: CharmDescription;
  readonly files: readonly CharmFile[];
}

export interface CompileOptions {
  /** Folders that the charm must not import from. */
  readonly forbidden?: readonly string[];
}

const ADDED_WHEN_PACKING = ["manifest.yaml", "bin/node", "bin/node.sha256", "bin/node.LICENSE"];

// The launcher calls `main`, so that packing can load the bundle and ask what it holds.
const entryFor = (source: string) => `
import * as exported from "./${basename(source)}";
import { isCharm } from ${JSON.stringify(layout.library)};
export { main } from ${JSON.stringify(layout.library)};
export const charms = [...new Set(Object.values(exported))].filter(isCharm);
`;

/** Compiles a folder that holds `charm.ts` or `charm.js`, and perhaps `programs/` and `files/`. */
export async function compileCharm(path: string, { forbidden = [] }: CompileOptions = {}): Promise<CompiledCharm> {
  if (!existsSync(path)) throw new PackError(`There is no folder ${path}.`);
  const folder = await realpath(path);
  const source = sourceOf(folder, "charm");
  if (!source) throw new PackError(`${folder} is not a charm's folder: it has no charm.ts or charm.js.`);
  const options = { projectRoot: nearestWith("package.json", folder) ?? folder, forbidden };

  const hooks = await bundle({ contents: entryFor(source), resolveDir: folder, sourcefile: "dispatch.js" }, options);
  const { description, programs } = await evaluate(hooks, source);
  const launcher = await bundle(layout.launcher, options);
  const services = await Promise.all(programs.map((name) => bundleProgram(folder, name, options)));

  const files = [
    { path: "dispatch", content: await readFile(layout.dispatch), executable: true },
    // charmcraft takes the last word of `dispatch` for the entry point, and wants it executable.
    { path: "lib/launcher.cjs", content: launcher.code, executable: true },
    { path: "lib/charm.cjs", content: hooks.code },
    ...services.map(({ name, code }) => ({ path: `lib/${name}.cjs`, content: code })),
    { path: "metadata.yaml", content: toYaml(description.metadata) },
    { path: "config.yaml", content: toYaml(description.config) },
    { path: "actions.yaml", content: toYaml(description.actions) },
    { path: "NOTICES", content: await noticesFor([hooks, ...services].flatMap(({ sources }) => sources)) },
    ...(await licenceOf(folder, options.projectRoot)),
    ...(await readTree(join(folder, "files"))),
  ];
  refuseClashes([...files.map((file) => file.path), ...ADDED_WHEN_PACKING], folder);
  return { description, files };
}

/** Asks the bundle itself for its charm, so one that cannot load fails here and not on a unit. */
async function evaluate({ code }: Bundle, source: string): Promise<Charm> {
  const scratch = await mkdtemp(join(tmpdir(), "charm-"));
  const file = join(scratch, "charm.cjs");
  let charms: readonly Charm[];
  try {
    await writeFile(file, code);
    charms = createRequire(file)(file).charms;
  } catch (error) {
    throw new PackError(`${source} fails to load: ${reasonOf(error)}`, { cause: error });
  } finally {
    await rm(scratch, { recursive: true });
  }
  const [charm] = charms;
  if (charm && charms.length === 1) return charm;
  throw new PackError(`${source} must export exactly one charm, and exports ${charms.length}.`);
}

async function bundleProgram(folder: string, name: string, options: BundleOptions) {
  const entry = sourceOf(folder, `programs/${name}`);
  if (entry) return { name, ...(await bundle(entry, options)) };
  throw new PackError(`The charm declares the program ${name}, but there is no ${folder}/programs/${name}.ts or .js.`);
}

/** TypeScript comes first, since JavaScript beside it is most likely its output. */
function sourceOf(folder: string, name: string): string | undefined {
  return [".ts", ".js", ".mjs"].map((extension) => join(folder, name + extension)).find((path) => existsSync(path));
}

async function licenceOf(folder: string, projectRoot: string): Promise<CharmFile[]> {
  const path = [folder, projectRoot].map((owner) => join(owner, "LICENSE")).find((path) => existsSync(path));
  return path ? [{ path: "LICENSE", content: await readFile(path) }] : [];
}

function refuseClashes(paths: readonly string[], folder: string): void {
  const clash = paths.find((path, index) =>
    paths.some((other, otherIndex) => index !== otherIndex && `${other}/`.startsWith(`${path}/`)),
  );
  if (clash) throw new PackError(`${folder} has a file or program in the place of ${clash}, which packing writes.`);
}

function nearestWith(name: string, folder: string): string | undefined {
  if (existsSync(join(folder, name))) return folder;
  return dirname(folder) === folder ? undefined : nearestWith(name, dirname(folder));
}
