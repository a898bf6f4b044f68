/** The last release, built from this repository's history. */
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll } from "vitest";
import { changeBundle } from "../../../lab/src/scripting.ts";
import { layout } from "../../../src/pack/layout.ts";
import { useScratchFolder } from "./setup.ts";

const RELEASE = "b6e4f87801762934e1b5bffb1ec1a3ea80b4d6f0";

/** Packs it and the checkout before a file's tests, and returns the path of one of its bundles, with these changes. */
export function useRelease(bundle: string, changes) {
  const folder = useScratchFolder();
  beforeAll(async () => {
    const git = execa({ cwd: layout.root });
    // A shallow clone lacks it.
    await git`git cat-file -e ${RELEASE}`.catch(() => git`git fetch --depth=1 origin ${RELEASE}`);
    await git`git archive ${RELEASE}`.pipe("tar", ["--extract", `--directory=${folder}`]);
    await Promise.all([folder, layout.root].map((cwd) => execa("./build.sh", { cwd })));
    changeBundle(bundle, folder, changes, join(folder, "bundles"));
  });
  return join(folder, bundle);
}
