import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { layout } from "../../../src/pack/layout.ts";
import { useFolders } from "./support.ts";

const folderWith = useFolders();

const ESBUILD = `node_modules/@esbuild/${process.platform}-${process.arch}`;
const NEEDED = { "node_modules/a": { version: "2.0.0" }, [ESBUILD]: { version: "1.0.0", optional: true } };
const lock = (packages) => JSON.stringify({ packages });
const echo = (name: string) => `#!/bin/sh\necho "${name} $*" >&2`;

/** The real script, in a project whose npm and tsx only say how they were called. */
async function build(files: Record<string, string>, path = process.env.PATH) {
  const real = (name: string) => [name, readFileSync(join(layout.root, name), "utf8")];
  const root = await folderWith({
    ...Object.fromEntries(["build.sh", "src/pack/is-installed.mjs"].map(real)),
    "package-lock.json": lock({ "": {}, "node_modules/fsevents": { version: "1.0.0", optional: true }, ...NEEDED }),
    "node_modules/.bin/tsx": echo("tsx"),
    "bin/npm": echo("npm"),
    ...files,
  });
  const env = { PATH: `${root}/bin:${path}` };
  return execa(join(root, "build.sh"), ["--release", "etcd"], { env, reject: false });
}

test("installs nothing when node_modules matches the lock file", async () => {
  const { stderr } = await build({ "node_modules/.package-lock.json": lock(NEEDED) });
  expect(stderr).toMatch(/^tsx .*cli\.ts build --release etcd$/);
});

test.each([
  ["missing", undefined],
  ["out of date", { ...NEEDED, "node_modules/a": { version: "1.0.0" } }],
  ["from another platform", { ...NEEDED, [ESBUILD]: undefined }],
])("installs first when node_modules is %s", async (_, installed) => {
  const { stderr } = await build(installed ? { "node_modules/.package-lock.json": lock(installed) } : {});
  expect(stderr).toMatch(/^npm ci .*\ntsx /);
});

test.each(["v8.10.0", "v12.22.9", "v20.9.0", "v20.18.3"])("refuses Node %s in one line", async (version) => {
  const { exitCode, stderr } = await build({ "bin/node": `#!/bin/sh\necho ${version}` });
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(new RegExp(`^build.sh: Node 20.19 or newer is needed, and .* is ${version}.$`));
});

test("says when there is no Node", async () => {
  const { exitCode, stderr } = await build({}, "/nowhere");
  expect(exitCode).toBe(1);
  expect(stderr).toBe("build.sh: Node 20.19 or newer is needed, and there is no node on PATH.");
});
