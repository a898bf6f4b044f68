import { basename, join, relative } from "node:path";
import { Command, Option } from "commander";
import { Packer } from "./archive.ts";
import { writeCharmcraftFolder } from "./charmcraft.ts";
import { PackError } from "./errors.ts";
import { layout } from "./layout.ts";
import { charmFolders, generate, shippingRules } from "./project.ts";
import {
  ARCHITECTURES,
  type Architecture,
  architectureOf,
  localRuntime,
  type NodeRuntime,
  pinnedRuntime,
} from "./runtime.ts";

interface BuildFlags {
  readonly release?: boolean;
  readonly arch?: Architecture;
  readonly node?: string;
}

async function chooseRuntime({ release, arch, node }: BuildFlags): Promise<NodeRuntime> {
  if (release) return pinnedRuntime(arch ?? architectureOf(process.arch));
  if (arch) throw new PackError("--arch needs --release: without it, a charm carries a Node of this machine.");
  return localRuntime(node);
}

async function build(names: string[], flags: BuildFlags): Promise<void> {
  const folders = await charmFolders(names);
  const runtime = await chooseRuntime(flags);
  for (const warning of runtime.warnings) console.error(`warning: ${warning}`);
  const packer = await Packer.create({ runtime });
  for (const charm of await Promise.all(folders.map((folder) => packer.pack(folder, layout.dist, shippingRules)))) {
    await writeCharmcraftFolder(charm, join(layout.dist, basename(charm.archive, ".charm")));
    console.log(`Packed ${relative(".", charm.archive)} (Node ${runtime.version}, ${runtime.architecture})`);
  }
}

const program = new Command("pack");

program
  .command("build")
  .description("Write dist/<charm>.charm, and a folder dist/<charm>/ in which `charmcraft pack` works.")
  .configureHelp({ commandUsage: (command) => `./build.sh ${command.usage()}` })
  .argument("[charm...]", "names of folders in src/charms (default: all)")
  .addOption(new Option("--node <path>", "embed this Node (default: the one running)").conflicts("release"))
  .option("--release", "embed the pinned Node LTS, downloading it unless .cache has it")
  .addOption(new Option("--arch <arch>", "with --release (default: this machine's)").choices(ARCHITECTURES))
  .action(build);

program
  .command("generate")
  .description("Write the YAML files at the root and docs/reference/ from the charms' declarations.")
  .action(generate);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof PackError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
