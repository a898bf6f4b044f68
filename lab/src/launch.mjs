// Runs labctl or juju from a bundle, which it makes again when a source has changed. It runs before the project's
// dependencies are there, so it is not TypeScript.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const root = resolve(fileURLToPath(import.meta.url), "../../..");
const folder = `/var/cache/ck-lab/programs-v1-${createHash("sha256").update(root).digest("hex").slice(0, 12)}`;
const stampsFile = join(folder, "stamps.json");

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

async function build() {
  const esbuild = await import("esbuild");
  const { outputFiles, metafile } = await esbuild.build({
    entryPoints: ["controller", "juju", "labctl"].map((name) => ({ in: `lab/src/${name}/main.ts`, out: name })),
    absWorkingDir: root,
    outdir: folder,
    outExtension: { ".js": ".cjs" },
    bundle: true,
    platform: "node",
    format: "cjs",
    banner: { js: '"use strict";' },
    metafile: true,
    write: false,
    logLevel: "silent",
  });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const { path, contents } of outputFiles) replace(path, contents);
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
const { main } = createRequire(import.meta.url)(join(folder, `${name}.cjs`));
await main(args, { root, controllerProgram: join(folder, "controller.cjs") });
