import { existsSync } from "node:fs";
import { copyFile, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { create as createTar } from "tar";
import { cached, sha256 } from "./cache.ts";
import { IMAGES } from "./image-names.ts";
import type { System } from "./system.ts";
import { architecture, runTool } from "./tools.ts";

/** An image holds the program that it runs, from the folder `addOns`, or else Debian's static busybox. */
export function provideImages(system: System, addOns: string): Promise<string> {
  return cached({
    name: "images",
    inputs: [system.root, addOns, IMAGES],
    async build(out, scratch) {
      for (const { reference, file, command } of Object.values(IMAGES)) {
        const folder = join(scratch, file);
        const own = join(addOns, basename(command[0]));
        const layer = await writeLayer(existsSync(own) ? own : join(system.programs, "busybox"), folder);
        const documents = {
          "config.json": {
            architecture: architecture(),
            os: "linux",
            config: { Env: ["PATH=/bin"], Cmd: command },
            rootfs: { type: "layers", diff_ids: [`sha256:${layer}`] },
          },
          "manifest.json": [{ Config: "config.json", RepoTags: [reference], Layers: ["layer.tar"] }],
        };
        for (const [name, document] of Object.entries(documents)) {
          await writeFile(join(folder, name), JSON.stringify(document));
        }
        await createTar({ file: join(out, file), cwd: folder }, [...Object.keys(documents), "layer.tar"]);
      }
    },
  });
}

/** Writes layer.tar into `into` and returns its digest. */
async function writeLayer(program: string, into: string): Promise<string> {
  const [tree, name] = [join(into, "layer"), basename(program)];
  const folders = ["bin", "etc", "tmp"];
  for (const folder of folders) await mkdir(join(tree, folder), { recursive: true });
  await copyFile(program, join(tree, "bin", name));
  const applets = name === "busybox" ? (await runTool([program, "--list"])).split("\n") : [];
  for (const applet of applets.filter((each) => each !== name)) await symlink(name, join(tree, "bin", applet));
  await runTool(["chmod", "755", ...folders, `bin/${name}`], tree);
  await runTool(["chmod", "1777", "tmp"], tree);
  await createTar({ file: join(into, "layer.tar"), cwd: tree }, folders);
  return sha256(await readFile(join(into, "layer.tar")));
}
