// Runs labctl or juju from a bundle, which it makes again when a source has changed. It runs before the project's
// dependencies are there, so it is not TypeScript.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { deserialize, serialize } from "node:v8";
import { Script } from "node:vm";

const COMMANDS = ["juju", "labctl"];

const root = resolve(fileURLToPath(import.meta.url), "../../..");
const folder = `/var/cache/ck-lab/programs-v1-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`;
const stampsFile = join(folder, "stamps.json");
const controllerProgram = join(folder, "controller.cjs");

function stampOf(source) {
  const info = statSync(join(root, source), { throwIfNoEntry: false });
  return `${info?.size} ${info?.ctimeMs}`;
}

function isFresh() {
  if (!existsSync(stampsFile)) return false;
  const stamps = Object.entries(JSON.parse(readFileSync(stampsFile, "utf8")));
  return stamps.every(([source, stamp]) => stampOf(source) === stamp);
}

function installDependencies() {
  if (spawnSync(process.execPath, [join(root, "src/pack/is-installed.mjs"), root]).status === 0) return;
  console.error("Installing the project's dependencies");
  const npm = ["npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  const { status } = spawnSync(join(root, "lab/src/as-owner.sh"), npm, { stdio: ["ignore", 2, 2] });
  if (status !== 0) throw new Error('"npm ci" failed. Run it yourself, without sudo, and try again.');
}

function replace(file, content) {
  writeFileSync(`${file}.${process.pid}`, content);
  renameSync(`${file}.${process.pid}`, file);
}

function load(name, { source, cachedData }) {
  const filename = `${name}.cjs`;
  const script = new Script(`(function (module, exports, require) {${source}\n})`, { filename, cachedData });
  const module = { exports: {} };
  script.runInThisContext()(module, module.exports, createRequire(import.meta.url));
  return { script, main: module.exports.main };
}

/** Compiling is most of what a short command costs. V8 cannot tell one source's code from another's, so they share a file. */
function storeCompiled(name, source) {
  const cachedData = load(name, { source }).script.createCachedData();
  replace(join(folder, `${name}.compiled`), serialize({ source, cachedData }));
}

async function build() {
  const esbuild = await import("esbuild");
  const { outputFiles, metafile } = await esbuild.build({
    entryPoints: ["controller", ...COMMANDS].map((name) => ({ in: `lab/src/${name}/main.ts`, out: name })),
    absWorkingDir: root,
    outdir: folder,
    bundle: true,
    platform: "node",
    format: "cjs",
    // A `Script` has no module loader.
    supported: { "dynamic-import": false },
    banner: { js: '"use strict";' },
    metafile: true,
    write: false,
    logLevel: "silent",
  });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const sourceOf = (name) => outputFiles.find(({ path }) => path === join(folder, `${name}.js`)).text;
  replace(controllerProgram, sourceOf("controller"));
  for (const name of COMMANDS) storeCompiled(name, sourceOf(name));
  const own = Object.keys(metafile.inputs).filter((source) => !source.includes("node_modules/"));
  const sources = [...own, "package-lock.json", "lab/src/launch.mjs"];
  replace(stampsFile, JSON.stringify(Object.fromEntries(sources.map((source) => [source, stampOf(source)]))));
}

try {
  if (!isFresh() || !existsSync(join(root, "node_modules"))) {
    installDependencies();
    await build();
  }
} catch (error) {
  console.error(`ERROR ${error.message}`);
  process.exit(1);
}

const [name, ...args] = process.argv.slice(2);
const { main } = load(name, deserialize(readFileSync(join(folder, `${name}.compiled`))));
await main(args, { root, controllerProgram });
