import type { Command } from "commander";
import type { ApplicationView } from "../../../src/testing/juju/index.ts";
import { commaSeparated } from "../client/command-line.ts";
import { controller } from "../client/controller.ts";
import { settingsFromFile, settingsFromPairs } from "./arguments.ts";
import { type Formatted, formatOption, keyed, modelCommand, print } from "./command.ts";

interface ConfigFlags extends Formatted {
  readonly file?: string;
  readonly reset?: string[];
}

const TRUST = {
  default: false,
  description: "Does this application have access to trusted credentials",
  source: "default",
  type: "bool",
  value: false,
};

function configDocument({ id, charm, config }: ApplicationView) {
  const settings = keyed(Object.entries(charm.config.options), ([name, { type, description, default: preset }]) => {
    const value = config[name];
    const source = value === undefined ? "unset" : value === preset ? "default" : "user";
    return [name, { default: preset, description, source, type, value }];
  });
  return { application: id, "application-config": { trust: TRUST }, charm: charm.metadata.name, settings };
}

async function show(application: string, key: string | undefined, format: string): Promise<void> {
  const view = await controller.application(application);
  if (key === undefined) return print(configDocument(view), format);
  if (!Object.hasOwn(view.charm.config.options, key)) {
    throw new Error(`key "${key}" not found in "${application}" application config or charm settings.`);
  }
  console.log(String(view.config[key] ?? ""));
}

async function config(application: string, words: string[], { file, reset = [], format }: ConfigFlags): Promise<void> {
  const keys = words.filter((word) => !word.includes("="));
  if (keys.length > 1) throw new Error("cannot specify multiple keys to get");
  if (keys.length === words.length && !file && reset.length === 0) return show(application, keys[0], format);
  if (keys.length > 0) throw new Error("cannot get a value and set or reset values simultaneously");

  const values = { ...(file && settingsFromFile(file, application)), ...settingsFromPairs(words) };
  const clash = reset.find((key) => Object.hasOwn(values, key));
  if (clash) throw new Error(`cannot set and reset key "${clash}" simultaneously`);
  await controller.configure(application, values, { reset });
}

export function addConfigCommand(program: Command): void {
  modelCommand(program, "config <application> [settings...]", "Get options, or set them with key=value or key=@file")
    .option("--file <file>", "a YAML file of settings, under the application's name")
    .option("--reset <keys>", "options to return to their defaults", commaSeparated)
    .addOption(formatOption())
    .action(config);
}
