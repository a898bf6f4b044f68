import { basename, join, relative } from "node:path";
import { type Command, Option } from "commander";
import { Packer } from "./archive.ts";
import { writeCharmcraftFolder } from "./charmcraft.ts";
import { compileCharm } from "./compile.ts";
import { PackError } from "./errors.ts";
import { shippingRules } from "./project.ts";
import {
  ARCHITECTURES,
  type Architecture,
  architectureOf,
  localRuntime,
  type NodeRuntime,
  pinnedRuntime,
} from "./runtime.ts";

export interface RuntimeFlags {
  readonly release?: boolean;
  readonly arch?: Architecture;
  readonly node?: string;
}

export interface BuildOptions extends RuntimeFlags {
  readonly dist: string;
  readonly cache: string;
}

export function withRuntimeFlags(command: Command): Command {
  return command
    .addOption(new Option("--node <path>", "embed this Node (default: the one running)").conflicts("release"))
    .option("--release", "embed the pinned Node LTS, downloading it unless .cache has it")
    .addOption(new Option("--arch <arch>", "with --release (default: this machine's)").choices(ARCHITECTURES));
}

/** Writes each charm's archive, and its project for charmcraft. */
export async function build(folders: readonly string[], options: BuildOptions): Promise<void> {
  const { dist, cache } = options;
  // First, so that a mistake in a charm costs no download and leaves nothing behind.
  const charms = await Promise.all(folders.map((folder) => compileCharm(folder, shippingRules)));
  const runtime = await chooseRuntime(options);
  for (const warning of runtime.warnings) console.error(`warning: ${warning}`);
  const packer = await Packer.create({ runtime, cache });
  for (const charm of await Promise.all(charms.map((charm) => packer.archive(charm, dist)))) {
    await writeCharmcraftFolder(charm, join(dist, basename(charm.archive, ".charm")), cache);
    console.log(`Packed ${relative(".", charm.archive)} (Node ${runtime.version}, ${runtime.architecture})`);
  }
}

async function chooseRuntime({ release, arch, node, cache }: BuildOptions): Promise<NodeRuntime> {
  if (release) return pinnedRuntime(arch ?? architectureOf(process.arch), cache);
  if (arch) throw new PackError("--arch needs --release: without it, a charm carries a Node of this machine.");
  return localRuntime(node);
}
