/** The npm package as an outsider gets it, made from this working copy with whatever is not yet committed. */
import { cp, mkdir, mkdtemp, readdir, symlink } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { Packer } from "../../../src/pack/index.ts";
import { layout } from "../../../src/pack/layout.ts";
import { supply } from "./supplies.ts";

/** Neither the checkout's tools nor the test runner's settings are within an outsider's reach. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(VITEST|NODE_(PATH|ENV)$)/.test(name))),
  PATH: process.env.PATH.split(delimiter)
    .filter((folder) => !folder.endsWith("node_modules/.bin"))
    .join(delimiter),
  NO_COLOR: "1",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

export const runIn = (cwd: string, command: string, ...args: string[]) =>
  execa(command, args, { cwd, env, extendEnv: false, stdin: "ignore" });

/** Commits the working copy to a repository of its own, which leaves the checkout's untouched. */
export async function snapshot(scratch: string) {
  const repository = await mkdtemp(join(scratch, "repository-"));
  await runIn(repository, "git", "init", "--bare");
  const settings = ["user.name=Test", "user.email=test@example.test", "commit.gpgSign=false"].flatMap((s) => ["-c", s]);
  const git = (...args: string[]) =>
    runIn(layout.root, "git", ...settings, `--git-dir=${repository}`, "--work-tree=.", ...args);
  await git("add", "--all");
  await git("commit", "--no-verify", "--message=Snapshot");
  return { repository, url: `git+${pathToFileURL(repository)}`, tree: (await git("write-tree")).stdout };
}

/** What `npm pack` makes of a snapshot. It is kept, so that the suites share one. */
export async function tarballOf({ repository, tree }: Awaited<ReturnType<typeof snapshot>>) {
  const entry = await supply({
    name: "package",
    inputs: tree,
    async build(out, scratch) {
      const clone = join(scratch, "clone");
      await runIn(scratch, "git", "clone", repository, clone);
      await symlink(join(layout.root, "node_modules"), join(clone, "node_modules"));
      await runIn(clone, "npm", "pack", "--pack-destination", out);
    },
  });
  const [name] = await readdir(entry);
  return join(entry, name);
}

export async function copyExample(parent: string, name: string) {
  const folder = join(parent, name);
  const isSource = (path: string) => !/\/examples\/[^/]+\/(node_modules|dist|\.cache|package-lock\.json)$/.test(path);
  await cp(join(layout.root, "examples", name), folder, { recursive: true, filter: isSource });
  return folder;
}

/** The folder of the checkout's cache that spares a build the seconds that compressing Node takes. */
export async function compressedNode() {
  await Packer.create();
  return join(layout.cache, "pack-v1");
}

export async function lendCompressedNode(project: string) {
  await mkdir(join(project, ".cache"));
  await symlink(await compressedNode(), join(project, ".cache/pack-v1"));
}

/** Installs the tarball in a copy of an example, and returns the archive that it packs. */
export async function packExample(scratch: string, name: string) {
  const folder = await copyExample(scratch, name);
  await runIn(folder, "npm", "pkg", "delete", "devDependencies");
  await runIn(folder, "npm", "install", await tarballOf(await snapshot(scratch)));
  await lendCompressedNode(folder);
  await runIn(folder, "npm", "run", "pack");
  return join(folder, `dist/${name}.charm`);
}
