// The checkout's own commands, behind `./build.sh` and `npm run generate`.
import { Command } from "commander";
import { build, type RuntimeFlags, withRuntimeFlags } from "./build.ts";
import { reportFailure } from "./errors.ts";
import { layout } from "./layout.ts";
import { charmFolders, generate } from "./project.ts";

const program = new Command("pack");

withRuntimeFlags(program.command("build"))
  .description("Write dist/<charm>.charm, and a folder dist/<charm>/ in which `charmcraft pack` works.")
  .configureHelp({ commandUsage: (command) => `./build.sh ${command.usage()}` })
  .argument("[charm...]", "names of folders in src/charms (default: all)")
  .action(async (names: string[], flags: RuntimeFlags) =>
    build(await charmFolders(names), { ...flags, dist: layout.dist, cache: layout.cache }),
  );

program
  .command("generate")
  .description(
    "Write the root's YAML files, docs/reference/charms/ and the data in terraform/, from the charms and bundles.",
  )
  .action(generate);

await program.parseAsync().catch(reportFailure);
