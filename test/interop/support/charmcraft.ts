import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll } from "vitest";
import { findLab, SHARED_DIR } from "../../../lab/src/machines/index.ts";
import { writeCharm } from "../../../lab/src/shell-charm.ts";
import { layout } from "../../../src/pack/layout.ts";
import { juju, labctl } from "../../cluster/support/lab.ts";
import { units } from "../../cluster/support/model.ts";
import { compressedNode } from "./package.ts";
import { pinnedNode, pythonApt, pythonPackages } from "./supplies.ts";

const BUILDER = {
  dispatch: "#!/bin/sh\nstatus-set active\n",
  "metadata.yaml": { name: "builder", summary: "A build machine", description: "Holds the machine that packs." },
};

const copy = (...args: string[]) => execa("cp", ["--archive", "--reflink=auto", ...args]);

/** charmcraft leaves its working folders in a project, so it gets a copy. */
async function copyCheckout(target: string) {
  const list = ["-c", "safe.directory=*", "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const { stdout } = await execa("git", list, { cwd: layout.root });
  const files = stdout.split("\0").filter((path) => path && existsSync(join(layout.root, path)));
  await mkdir(join(target, ".cache"), { recursive: true });
  await execa("cp", ["--archive", "--parents", "--target-directory", target, ...files], { cwd: layout.root });
  await copy(join(layout.root, "node_modules"), target);
  await copy((await pinnedNode()).folder, await compressedNode(), join(target, ".cache"));
}

/**
 * Starts a machine that presents Ubuntu's release file, with charmcraft and these projects: `root`, a checkout in which
 * nothing was ever compiled, and `dist/<charm>`, each moved away from the checkout that it came from.
 */
async function startBuilder(scratch: string) {
  await labctl("next-machine", "--ubuntu", "24.04");
  await juju("deploy", await writeCharm(join(scratch, "builder.charm"), BUILDER));
  await labctl("settle");
  const { machine } = (await units())["builder/0"];
  const work = join(findLab().machine(machine).sharedDir, "work");

  await copyCheckout(join(work, "root"));
  await execa("./build.sh", { cwd: join(work, "root") });
  await rename(join(work, "root/dist"), join(work, "dist"));
  await copy(await pythonPackages("charmcraft"), join(layout.root, "test/interop/support/pack.sh"), work);
  await copy("--no-target-directory", await pythonApt(), join(work, "site-packages"));
  return { machine, work };
}

export type Builder = ReturnType<typeof useBuilder>;

export function useBuilder(scratch: string) {
  let started: Awaited<ReturnType<typeof startBuilder>>;
  beforeAll(async () => {
    started = await startBuilder(scratch);
  });

  return {
    machine: () => started.machine,
    /** Runs `charmcraft pack` in each project, side by side. */
    async pack(projects: string[]) {
      const script = `cd ${SHARED_DIR}/work && echo ${projects.join(" ")} | xargs -n 1 -P "$(nproc)" ./pack.sh`;
      await juju("exec", "--machine", started.machine, "--wait=10m", "--", script);
    },
    /** Where on the host charmcraft's archive is. */
    archive: (charm: string, project = `dist/${charm}`) =>
      join(started.work, project, `${charm}_ubuntu@24.04-amd64.charm`),
  };
}
