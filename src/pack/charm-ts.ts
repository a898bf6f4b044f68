#!/usr/bin/env node
// The npm package's command. It writes only under the folder that it is run in, or one that it is given.
import { resolve } from "node:path";
import { Command } from "commander";
import { build, type RuntimeFlags, withRuntimeFlags } from "./build.ts";
import { reportFailure } from "./errors.ts";
import { readOwnManifest } from "./installation.ts";
import { charmFolders } from "./project.ts";
import { scaffold } from "./scaffold.ts";

interface PackFlags extends RuntimeFlags {
  readonly cache: string;
}

const program = new Command("charm-ts")
  .description("Start and pack Juju charms that are written in TypeScript or JavaScript.")
  .version(readOwnManifest().version);

const packingCommand = (name: string) =>
  withRuntimeFlags(program.command(name)).option("--cache <folder>", "where Node is kept between builds", ".cache");

const pack = (folders: readonly string[], flags: PackFlags) =>
  build(folders, { ...flags, dist: resolve("dist"), cache: resolve(flags.cache) });

program
  .command("init")
  .description("Start a charm, with hook tests.")
  .argument("<name>", "the charm's name, such as my-charm")
  .argument("[folder]", "a new or empty folder (default: the name)")
  .option("--js", "write JavaScript, tested by Node's own runner")
  .action(async (name: string, folder: string = name, { js }: { js?: boolean }) => {
    await scaffold(name, folder, js ? "js" : "ts");
    console.log(`Started ${name} in ${resolve(folder)}. There, run: npm install && npm test && npm run pack`);
  });

packingCommand("pack")
  .description("Pack a charm as dist/<charm>.charm.")
  .argument("[folder]", "the folder with its charm.ts or charm.js", ".")
  .action((folder: string, flags: PackFlags) => pack([folder], flags));

packingCommand("pack-kubernetes")
  .description("Pack Charmed Kubernetes' charms as dist/<charm>.charm.")
  .argument("[charm...]", "their names (default: all)")
  .action(async (names: string[], flags: PackFlags) => pack(await charmFolders(names), flags));

await program.parseAsync().catch(reportFailure);
