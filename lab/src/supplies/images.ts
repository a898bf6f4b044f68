import { copyFile, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { create as createTar } from "tar";
import { cached, sha256 } from "./cache.ts";
import { IMAGES } from "./image-names.ts";
import type { System } from "./system.ts";
import { architecture, runTool } from "./tools.ts";

export function provideImages(system: System): Promise<string> {
  return cached({
    name: "images",
    inputs: [system.root, IMAGES],
    async build(out, scratch) {
      const layer = await writeLayer(join(system.programs, "busybox"), scratch);
      for (const { reference, file, command } of Object.values(IMAGES)) {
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
          await writeFile(join(scratch, name), JSON.stringify(document));
        }
        await createTar({ file: join(out, file), cwd: scratch }, [...Object.keys(documents), "layer.tar"]);
      }
    },
  });
}

/** Writes layer.tar into `scratch` and returns its digest. */
async function writeLayer(busybox: string, scratch: string): Promise<string> {
  const tree = join(scratch, "layer");
  const folders = ["bin", "etc", "tmp"];
  for (const folder of folders) await mkdir(join(tree, folder), { recursive: true });
  await copyFile(busybox, join(tree, "bin/busybox"));
  for (const applet of (await runTool([busybox, "--list"])).split("\n")) {
    if (applet !== "busybox") await symlink("busybox", join(tree, "bin", applet));
  }
  await runTool(["chmod", "755", ...folders], tree);
  await runTool(["chmod", "1777", "tmp"], tree);
  await createTar({ file: join(scratch, "layer.tar"), cwd: tree }, folders);
  return sha256(await readFile(join(scratch, "layer.tar")));
}
