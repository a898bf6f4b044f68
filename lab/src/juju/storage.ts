import type { Command } from "commander";
import type { StorageDirective, StorageView } from "../../../src/testing/juju/index.ts";
import { controller } from "../client/controller.ts";
import { POOL, storageDirective } from "../client/storage-directive.ts";
import { type Formatted, formatOption, keyed, modelCommand, print, unlessEmpty } from "./command.ts";
import { inOrder, table } from "./table.ts";

/** Words of the form `data` or `data=2,10G`. */
export function storageDirectives(words: readonly string[]): Record<string, StorageDirective> {
  const entries = words.map((word) => {
    const [, name = "", directive = ""] = /^([^=]*)=?(.*)$/s.exec(word) ?? [];
    return [name, storageDirective(directive)] as const;
  });
  const twice = entries.find(([name], index) => entries.findIndex(([other]) => other === name) < index);
  if (twice) throw new Error(`storage "${twice[0]}" specified more than once`);
  return Object.fromEntries(entries);
}

function instanceDocument({ kind, status, unit, machine, location, dying }: StorageView) {
  const attachment = {
    machine,
    location: status === "attaching" ? undefined : location,
    life: status === "detaching" ? "dying" : "alive",
  };
  return {
    kind,
    life: dying ? "dying" : "alive",
    status: { current: status },
    persistent: true,
    attachments: unit && { units: { [unit]: attachment } },
  };
}

export function storageDocument(storage: readonly StorageView[]) {
  return { storage: unlessEmpty(keyed(storage, (each) => [each.id, instanceDocument(each)])) };
}

function sizeText(sizeMiB: number): string {
  const power = Math.min(2, Math.floor(Math.log2(sizeMiB) / 10));
  const size = sizeMiB / 1024 ** power;
  return `${size.toFixed(size < 10 ? 1 : 0)} ${"MGT"[power]}iB`;
}

async function list({ format }: Formatted): Promise<void> {
  const { storage } = await controller.snapshot();
  if (format !== "tabular") return print(storageDocument(storage), format);
  if (storage.length === 0) return console.error("No storage to display.");
  const rows = inOrder(storage).map(({ unit = "", id, kind, sizeMiB, status }) => [
    unit,
    id,
    kind,
    POOL,
    sizeText(sizeMiB),
    status,
  ]);
  process.stdout.write(table(["Unit", "Storage ID", "Type", "Pool", "Size", "Status", "Message"], rows).join(""));
}

async function add(unit: string, words: string[]): Promise<void> {
  for (const [name, { count, sizeMiB }] of Object.entries(storageDirectives(words))) {
    const ids = await controller.addStorage(unit, name, count, { sizeMiB });
    for (const id of ids) console.error(`added storage ${id} to ${unit}`);
  }
}

async function each(
  ids: readonly string[],
  act: (id: string) => Promise<void>,
  say: (id: string) => string,
): Promise<void> {
  for (const id of ids) {
    await act(id);
    console.error(say(id));
  }
}

export function addStorageCommands(program: Command): void {
  modelCommand(program, "storage", "List storage")
    .alias("list-storage")
    .addOption(formatOption("tabular"))
    .action(list);

  modelCommand(program, "add-storage <unit> <directives...>", "Add storage, such as data=10G").action(add);

  modelCommand(program, "detach-storage <storage...>", "Take storage from its unit, and keep it").action((ids) =>
    each(ids, controller.detachStorage, (id) => `detaching ${id}`),
  );

  modelCommand(program, "attach-storage <unit> <storage...>", "Give a unit storage that was detached").action(
    (unit, ids) =>
      each(
        ids,
        (id) => controller.attachStorage(unit, id),
        (id) => `attaching ${id} to ${unit}`,
      ),
  );

  modelCommand(program, "remove-storage <storage...>", "Destroy storage, with its data")
    .option("--force", "even if it is attached")
    .action((ids, { force }) =>
      each(
        ids,
        (id) => controller.removeStorage(id, { force }),
        (id) => `removing ${id}`,
      ),
    );
}
