import { type Command, InvalidArgumentError, Option } from "commander";
import { stringify } from "yaml";

export const LAB = "lab";

export interface Formatted {
  readonly format: string;
}

function theOneModel(name: string): string {
  if (name.replace(/^lab:/, "").replace(/^admin\//, "") === LAB) return name;
  throw new InvalidArgumentError(`model "${name}" not found: the lab has one, "${LAB}".`);
}

/** Adds a command that takes `--model`, as all of Juju's do. */
export function modelCommand(program: Command, usage: string, description: string): Command {
  return program.command(usage).description(description).option("-m, --model <model>", `only "${LAB}"`, theOneModel);
}

/** `--format`: JSON, YAML and perhaps a default of the command's own. */
export function formatOption(preset = "yaml"): Option {
  return new Option("--format <format>", "how to print")
    .choices([...new Set([preset, "json", "yaml"])])
    .default(preset);
}

export function print(document: unknown, format: string): void {
  const options = { version: "1.1", aliasDuplicateObjects: false, indentSeq: false, lineWidth: 0 } as const;
  process.stdout.write(format === "json" ? `${JSON.stringify(document)}\n` : stringify(document, options));
}

export function keyed<Item, Value>(items: readonly Item[], entry: (item: Item) => readonly [string, Value]) {
  return Object.fromEntries(
    items.map(entry).sort(([left], [right]) => left.localeCompare(right, "en", { numeric: true })),
  );
}

/** Juju leaves out most fields that are empty. */
export function unlessEmpty<Value extends object | string>(value: Value): Value | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}
