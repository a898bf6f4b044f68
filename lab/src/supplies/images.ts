import { existsSync } from "node:fs";
import { copyFile, cp, mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { create as createTar } from "tar";
import { GATEWAY_API_VERSION } from "../../../src/charms/kubernetes-control-plane/options.ts";
import { cached, sha256 } from "./cache.ts";
import { provideCondaProgram } from "./conda.ts";
import { IMAGES, TRAEFIK } from "./image-names.ts";
import type { System } from "./system.ts";
import { architecture, runTool } from "./tools.ts";

const TRAEFIK_PACKAGE = "traefik=3.7.1";
const LOADERS = ["lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"];

/** An image holds the program that it runs, from the folder `addOns`, or else Debian's static busybox. */
export function provideImages(system: System, addOns: string): Promise<string> {
  return cached({
    name: "images",
    inputs: [system.root, addOns, IMAGES],
    async build(out, scratch) {
      for (const image of Object.values(IMAGES)) {
        const own = join(addOns, basename(image.command[0]));
        await writeImage(image, existsSync(own) ? own : join(system.programs, "busybox"), out, scratch);
      }
    },
  });
}

/** Traefik under the name of its official image, and Gateway API's definitions. */
export function provideGateway(): Promise<string> {
  return cached({
    name: "gateway",
    inputs: [TRAEFIK, TRAEFIK_PACKAGE, GATEWAY_API_VERSION],
    async build(out, scratch) {
      await writeImage(TRAEFIK, await provideCondaProgram("traefik", TRAEFIK_PACKAGE), out, scratch);
      const module = `sigs.k8s.io/gateway-api@${GATEWAY_API_VERSION}`;
      const { Dir } = JSON.parse(
        await runTool(["env", `GOMODCACHE=${scratch}/go`, "go", "mod", "download", "-json", module], scratch),
      );
      await runTool(["cp", "-R", "--no-preserve=mode", join(Dir, "config/crd/standard"), join(out, "gateway-api")]);
    },
  });
}

async function writeImage({ reference, file, command }: typeof TRAEFIK, program: string, out: string, scratch: string) {
  const folder = join(scratch, file);
  const layer = await writeLayer(program, folder);
  const documents = {
    "config.json": {
      architecture: architecture(),
      os: "linux",
      config: { Env: ["PATH=/bin"], [reference === TRAEFIK.reference ? "Entrypoint" : "Cmd"]: command },
      rootfs: { type: "layers", diff_ids: [`sha256:${layer}`] },
    },
    "manifest.json": [{ Config: "config.json", RepoTags: [reference], Layers: ["layer.tar"] }],
  };
  for (const [name, document] of Object.entries(documents))
    await writeFile(join(folder, name), JSON.stringify(document));
  await createTar({ file: join(out, file), cwd: folder }, [...Object.keys(documents), "layer.tar"]);
}

/** Writes layer.tar into `into` and returns its digest. */
async function writeLayer(program: string, into: string): Promise<string> {
  const [tree, name] = [join(into, "layer"), basename(program)];
  const folders = ["bin", "etc", "tmp"];
  for (const folder of folders) await mkdir(join(tree, folder), { recursive: true });
  await copyFile(program, join(tree, "bin", name));
  const applets = name === "busybox" ? (await runTool([program, "--list"])).split("\n") : [];
  for (const applet of applets.filter((each) => each !== name)) await symlink(name, join(tree, "bin", applet));
  // conda-forge's build needs the C library's loader, though none of the library.
  const loaders = name === "traefik" ? LOADERS.filter((path) => existsSync(`/${path}`)) : [];
  for (const path of loaders) await cp(`/${path}`, join(tree, path), { dereference: true });
  folders.push(...loaders.map(dirname));
  await runTool(["chmod", "755", ...folders, `bin/${name}`], tree);
  await runTool(["chmod", "1777", "tmp"], tree);
  await createTar({ file: join(into, "layer.tar"), cwd: tree }, folders);
  return sha256(await readFile(join(into, "layer.tar")));
}
