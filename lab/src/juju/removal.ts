import { createInterface } from "node:readline";
import type { Command } from "commander";
import { controller } from "../client/controller.ts";
import { modelCommand } from "./command.ts";

interface RemovalFlags {
  readonly force?: boolean;
  readonly destroyStorage?: boolean;
  readonly wait: boolean;
  readonly prompt: boolean;
}

const FORCE = "override whatever is still in the way after a minute";

async function confirm(): Promise<void> {
  process.stderr.write("\nContinue [y/N]? ");
  const lines = createInterface({ input: process.stdin });
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  process.stdin.destroy();
  if (!/^y(es)?$/i.test(value?.trim() ?? "")) throw new Error("removal: aborted");
}

export function addRemovalCommands(program: Command): void {
  const kinds = [
    { kind: "unit", find: controller.unit, remove: controller.removeUnit },
    { kind: "application", find: controller.application, remove: controller.removeApplication },
  ];
  for (const { kind, find, remove } of kinds) {
    modelCommand(program, `remove-${kind} <${kind}...>`, `Remove ${kind}s, and the machines that they leave empty`)
      .option("--force", FORCE)
      .option("--no-wait", "with --force, do not wait that minute")
      .option("--destroy-storage", "do not just detach it")
      .option("--no-prompt", "do not ask first")
      .action(async (names: string[], { force, wait, prompt, destroyStorage }: RemovalFlags) => {
        if (!wait && !force) throw new Error("--no-wait without --force not valid");
        const ids = new Set(await Promise.all(names.map(async (name) => (await find(name)).id)));
        const { storage } = await controller.snapshot();
        for (const id of ids) {
          console.log(`will remove ${kind} ${id}`);
          const own = storage.filter(({ unit }) => unit === id || unit?.startsWith(`${id}/`));
          for (const each of own) console.log(`- will ${destroyStorage ? "remove" : "detach"} storage ${each.id}`);
        }
        if (prompt) await confirm();
        for (const id of ids) await remove(id, { force, noWait: !wait, destroyStorage });
      });
  }

  modelCommand(program, "remove-relation <endpoint> <other>", "Remove a relation")
    .option("--force", FORCE)
    .action((first, second, { force }) => controller.removeRelation(first, second, { force }));
}
