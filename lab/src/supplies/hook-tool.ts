import { copyFile, mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "./cache.ts";
import { openArchive, SUITE } from "./debian.ts";
import { architecture, type Progress, runTool } from "./tools.ts";

/** Debian's own, so that the host needs no compiler and the program matches the machines' C library. */
const COMPILER = ["tcc", "libc6-dev"];

/** Compiles the program behind every hook tool, and returns its path. */
export async function provideHookTool(projectRoot: string, progress: Progress): Promise<string> {
  const source = join(projectRoot, "lab/hook-tool/hook-tool.c");
  const entry = await cached({
    name: "hook-tool",
    inputs: [SUITE, architecture(), await readFile(source, "utf8")],
    async build(out, scratch) {
      progress("Compiling the hook tools");
      const [pool, root] = [join(scratch, "pool"), join(scratch, "root")];
      await mkdir(pool);
      const download = await openArchive(scratch, pool);
      await runTool([join(projectRoot, "lab/guest/build/extract.sh"), root, ...(await download(COMPILER))], pool);
      await copyFile(source, join(root, "hook-tool.c"));
      await runTool(["chroot", root, "/usr/bin/tcc", "-Wall", "-Werror", "-o", "/hook-tool", "/hook-tool.c"]);
      await runTool(["install", "--mode=755", join(root, "hook-tool"), out]);
    },
  });
  return join(entry, "hook-tool");
}
