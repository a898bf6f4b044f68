import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import * as v from "valibot";
import { decoded } from "../../../src/testing/juju/data.ts";
import type { SecretDetails } from "../../../src/testing/juju/index.ts";
import { wholeNumber } from "../client/command-line.ts";
import { controller } from "../client/controller.ts";
import { readYaml } from "../client/yaml-file.ts";
import { type Formatted, formatOption, keyed, modelCommand, print, unlessEmpty } from "./command.ts";
import { table } from "./table.ts";

interface ContentFlags {
  readonly file?: string;
  readonly info?: string;
}

interface ListFlags extends Formatted {
  readonly owner?: string;
}

interface ShowFlags extends Formatted {
  readonly reveal?: boolean;
  readonly revision?: number;
  readonly revisions?: boolean;
}

const Content = v.record(v.string(), v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String)));

/** Words of the form `key=value`, `key#base64=value` or `key#file=path`, with the `--file` laid over them. */
function contentOf(words: readonly string[], file: string | undefined): Record<string, string> {
  const entries = words.map((word, index) => {
    const [, key = "", isFile, value = ""] = /^([^=]+?)(#file)?=(.*)$/s.exec(word) ?? [];
    // The word itself may be the secret.
    if (!key) throw new Error(`key value ${index + 1} not valid: expected key=value`);
    return isFile ? [`${key}#base64`, readFileSync(value, "base64")] : [key, value];
  });
  return { ...Object.fromEntries(entries), ...(file && readYaml(file, Content)) };
}

const time = (date: Date | undefined) => date?.toISOString().replace(/\.\d+/, "");
const tagOf = (id: string) => `${id.includes("/") ? "unit" : "application"}-${id.replace("/", "-")}`;

function summary({ latest, expire, rotate, nextRotation, owner, description, label, created, updated }: SecretDetails) {
  return {
    revision: latest,
    expires: time(expire),
    rotation: rotate,
    rotates: time(nextRotation),
    owner: owner ?? "<model>",
    description,
    [owner ? "label" : "name"]: label,
    created: time(created),
    updated: time(updated),
  };
}

async function list({ format, owner }: ListFlags): Promise<void> {
  const secrets = (await controller.secrets()).filter((each) => !owner || (each.owner && tagOf(each.owner) === owner));
  if (format !== "tabular")
    return print(
      keyed(secrets, (each) => [each.id, summary(each)]),
      format,
    );
  const rows = secrets
    .toSorted((left, right) => (left.owner ?? "").localeCompare(right.owner ?? "") || right.latest - left.latest)
    .map(({ id, owner, label, rotate = "never", latest, updated }) => [
      id,
      (!owner && label) || "-",
      owner ?? "<model>",
      rotate,
      `${latest}`,
      `${time(updated)}`,
    ]);
  const header = ["ID", "Name", "Owner", "Rotation", "Revision", "Last updated"];
  process.stdout.write(table(header, rows)[0] ?? `${header.join("  ")}\n`);
}

function revealed({ id, latest, revisions }: SecretDetails, number: number, format: string) {
  const contentAt = (wanted: number) => revisions.find((each) => each.number === wanted)?.content;
  const content = contentAt(number);
  if (!content) throw new Error(`secret revision ${id}/${number} not found`);
  const sorted = keyed(Object.entries(contentAt(latest) ?? {}), (entry) => entry);
  const checksum = createHash("sha256")
    .update(`${JSON.stringify(sorted)}\n`)
    .digest("hex");
  // Go's JSON encoder, unlike its YAML one, does not inline the field.
  return { checksum, content: format === "json" ? { Data: decoded(content) } : decoded(content) };
}

async function show(reference: string, { format, reveal, revision, revisions }: ShowFlags): Promise<void> {
  const { model } = await controller.snapshot();
  const scopeOf = (key?: string) =>
    key ? `relation-${key.replaceAll(":", ".").replace(" ", "#")}` : `model-${model.uuid}`;
  const document = (secret: SecretDetails) => ({
    ...summary(secret),
    ...(reveal && revealed(secret, revision || secret.latest, format)),
    revisions:
      revisions &&
      secret.revisions.map(({ number, created }) => ({
        revision: number,
        backend: "internal",
        created: time(created),
        updated: time(created),
      })),
    access: unlessEmpty(
      secret.grants.map(({ subject, relation }) => ({
        target: tagOf(subject),
        scope: scopeOf(relation),
        role: "view",
      })),
    ),
  });
  print(
    keyed(await controller.secrets(reference), (each) => [each.id, document(each)]),
    format,
  );
}

function withContent(command: Command): Command {
  return command.option("--file <file>", "a YAML file of keys and values").option("--info <text>", "its description");
}

export function addSecretCommands(program: Command): void {
  withContent(modelCommand(program, "add-secret <name> [content...]", "Add a secret, and print its URI")).action(
    async (name, words, { file, info }: ContentFlags) => {
      console.log(await controller.addSecret(contentOf(words, file), { name, description: info }));
    },
  );

  withContent(
    modelCommand(program, "update-secret <secret> [content...]", "Replace a secret's content, or describe it"),
  )
    .option("--name <name>", "a new name")
    .option("--auto-prune", "remove each old revision once no unit tracks it")
    .action((secret, words, { file, info, name, autoPrune }) =>
      controller.updateSecret(secret, contentOf(words, file), { name, description: info, autoPrune }),
    );

  modelCommand(program, "grant-secret <secret> <applications>", "Let applications read a secret").action(
    (secret, applications) => controller.grantSecret(secret, ...applications.split(",")),
  );

  modelCommand(program, "revoke-secret <secret> <applications>", "Stop applications from reading a secret").action(
    (secret, applications) => controller.revokeSecret(secret, ...applications.split(",")),
  );

  modelCommand(program, "remove-secret <secret>", "Remove a secret")
    .option("--revision <number>", "only this revision", wholeNumber)
    .action((secret, { revision }) => controller.removeSecret(secret, { revision }));

  modelCommand(program, "secrets", "List the secrets of users and of charms")
    .alias("list-secrets")
    .option("--owner <tag>", "only those of application-NAME or unit-NAME-N")
    .addOption(formatOption("tabular"))
    .action(list);

  modelCommand(program, "show-secret <secret>", "Show a secret, by its URI or name")
    .option("--reveal", "with its content")
    .option("-r, --revision <number>", "that of this revision", wholeNumber)
    .addOption(new Option("--revisions", "with a list of its revisions").conflicts(["reveal", "revision"]))
    .addOption(formatOption())
    .action(show);
}
