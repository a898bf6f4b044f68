/** The last release, built from this repository's history. */
import { join } from "node:path";
import { execa, execaSync } from "execa";
import { beforeAll } from "vitest";
import { changeBundle } from "../../../lab/src/scripting.ts";
import { layout } from "../../../src/pack/layout.ts";
import { useScratchFolder } from "./setup.ts";

const RELEASE = "b6e4f87801762934e1b5bffb1ec1a3ea80b4d6f0";

/** A shallow clone lacks it, and so does a source archive. */
export const HAS_RELEASE = !execaSync("git", ["cat-file", "-e", RELEASE], { cwd: layout.root, reject: false }).failed;

/**
 * Packs it and the checkout before a file's tests. Returns the path of one of its bundles with these changes, or of the
 * checkout's if it is not to be had.
 */
export function useRelease(bundle: string, changes) {
  const folder = useScratchFolder();
  if (!HAS_RELEASE) return changeBundle(bundle, folder, changes);
  beforeAll(async () => {
    const git = execa({ cwd: layout.root });
    await git`git archive ${RELEASE}`.pipe("tar", ["--extract", `--directory=${folder}`]);
    await Promise.all([folder, layout.root].map((cwd) => execa("./build.sh", { cwd })));
    changeBundle(bundle, folder, changes, join(folder, "bundles"));
  });
  return join(folder, bundle);
}
