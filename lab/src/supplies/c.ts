import { copyFile, mkdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { cached } from "./cache.ts";
import { openArchive, SUITE } from "./debian.ts";
import { architecture, type Progress, runTool } from "./tools.ts";

/** Debian's own, so that the host needs no compiler and the program matches the machines' C library. */
const COMPILER = ["tcc", "libc6-dev"];

/** Compiles the program behind every hook tool, and returns its path. */
export function provideHookTool(projectRoot: string, progress: Progress): Promise<string> {
  return provideProgram(projectRoot, "lab/hook-tool/hook-tool.c", progress);
}

/** Compiles one of the project's C files for the lab's machines, and returns the program's path. */
export async function provideProgram(projectRoot: string, file: string, progress: Progress): Promise<string> {
  const [source, name] = [join(projectRoot, file), basename(file, ".c")];
  const entry = await cached({
    name,
    inputs: [SUITE, architecture(), await readFile(source, "utf8")],
    async build(out, scratch) {
      progress(`Compiling ${file}`);
      const [pool, root] = [join(scratch, "pool"), join(scratch, "root")];
      await mkdir(pool);
      const download = await openArchive(scratch, pool);
      await runTool([join(projectRoot, "lab/guest/build/extract.sh"), root, ...(await download(COMPILER))], pool);
      await copyFile(source, join(root, `${name}.c`));
      await runTool(["chroot", root, "/usr/bin/tcc", "-Wall", "-Werror", "-o", `/${name}`, `/${name}.c`]);
      await runTool(["install", "--mode=755", join(root, name), out]);
    },
  });
  return join(entry, name);
}
