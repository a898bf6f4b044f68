import { existsSync } from "node:fs";
import { copyFile, link, readFile, realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import type { CharmDescription } from "../juju/description.ts";
import { toYaml } from "../machine/yaml.ts";
import { UBUNTU_RELEASES } from "./archive.ts";
import type { CompiledCharm } from "./compile.ts";
import { type CharmFile, createAtomically, writeTree } from "./files.ts";
import { layout } from "./layout.ts";
import { ARCHITECTURES } from "./runtime.ts";

const HEADER = "# Generated from the charm's declarations. Do not edit.\n";

/** Run in a folder that `writeCharmcraftFolder` made. */
const ADD_PINNED_NODE = `\
node=$(./pinned-node.sh "$CRAFT_ARCH_BUILD_FOR" .cache)
cp -R charm/. "$CRAFT_PART_INSTALL"
install -D -m 755 "$node/bin/node" "$CRAFT_PART_INSTALL/bin/node"
install -m 644 "$node/LICENSE" "$CRAFT_PART_INSTALL/bin/node.LICENSE"
sha256sum <"$node/bin/node" | cut -d " " -f 1 >"$CRAFT_PART_INSTALL/bin/node.sha256"
`;

/** What charmcraft needs at the root of this project to build one of its charms from source. */
export function rootProjectFiles(description: CharmDescription): CharmFile[] {
  const { name } = description.metadata;
  const compile = `\
node=$(src/pack/pinned-node.sh "$CRAFT_ARCH_BUILD_ON" .cache)
PATH="$node/bin:$PATH" ./build.sh --release --arch "$CRAFT_ARCH_BUILD_FOR" ${name}
cd dist/${name}
`;
  return projectFiles(description, compile + ADD_PINNED_NODE);
}

/** Makes `folder` a charmcraft project that needs nothing outside itself. What else is in it stays. */
export async function writeCharmcraftFolder(charm: CompiledCharm, folder: string, cache = layout.cache): Promise<void> {
  const sums = await readFile(layout.pinnedNodeSums, "utf8");
  await rm(join(folder, "charm"), { recursive: true, force: true });
  await writeTree(join(folder, "charm"), charm.files);
  await writeTree(folder, [
    ...projectFiles(charm.description, ADD_PINNED_NODE),
    { path: "pinned-node.sh", content: await readFile(layout.pinnedNodeScript), executable: true },
    { path: "pinned-node.sha256", content: sums },
  ]);
  // A build instance sees only this folder, so it gets whichever pinned Node the project has.
  for (const [path] of sums.matchAll(/node-v\S+/g)) {
    if (existsSync(join(cache, path))) await linkOrCopy(join(cache, path), join(folder, ".cache", path));
  }
}

function projectFiles({ metadata, config, actions }: CharmDescription, script: string): CharmFile[] {
  const platforms = UBUNTU_RELEASES.flatMap((release) => ARCHITECTURES.map((arch) => `ubuntu@${release}:${arch}`));
  const project = {
    type: "charm",
    platforms: Object.fromEntries(platforms.map((platform) => [platform, null])),
    parts: { [metadata.name]: { plugin: "nil", source: ".", "override-build": script } },
  };
  return [
    { path: "charmcraft.yaml", content: HEADER + toYaml(project) },
    // charmcraft takes these three from the project, and drops those that a part makes.
    { path: "metadata.yaml", content: HEADER + toYaml(metadata) },
    { path: "config.yaml", content: HEADER + toYaml(config) },
    { path: "actions.yaml", content: HEADER + toYaml(actions) },
  ];
}

function linkOrCopy(source: string, destination: string): Promise<void> {
  return createAtomically(destination, async (draft) =>
    link(await realpath(source), draft).catch(() => copyFile(source, draft)),
  );
}
