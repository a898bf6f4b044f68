import type { ActionDescription, CharmDescription, Metadata, OptionValue } from "../juju/description.ts";

/** A charm's reference page, in Markdown. */
export function referencePage({ metadata, config, actions }: CharmDescription): string {
  const options = Object.entries(config.options).map(([name, option]) =>
    blocks(`### ${code(name)}`, `Type: ${option.type}. ${defaultOf(option.default)}`, prose(option.description)),
  );
  const resources = Object.entries(metadata.resources ?? {}).map(([name, resource]) => [
    code(name),
    code(resource.filename),
    prose(resource.description),
  ]);
  const storage = Object.entries(metadata.storage ?? {}).map(([name, store]) => [
    code(name),
    store.type,
    store.location ? code(store.location) : "",
    prose(store.description ?? ""),
  ]);
  const page = blocks(
    "<!-- Generated from the charm's declarations by `npm run generate`. Do not edit. -->",
    `# ${metadata.name}`,
    prose(metadata.summary),
    prose(metadata.description),
    section("Options", blocks(...options)),
    section("Actions", blocks(...Object.entries(actions).map(([name, action]) => actionSection(name, action)))),
    section("Endpoints", endpointTable(metadata)),
    section("Resources", table(["Resource", "File", "Description"], resources)),
    section("Storage", table(["Storage", "Type", "Location", "Description"], storage)),
  );
  return `${page}\n`;
}

function defaultOf(value: OptionValue | undefined): string {
  if (value === undefined) return "No default.";
  if (typeof value !== "string" || !value.includes("\n")) return `Default: ${literal(value)}.`;
  const fence = backticksAround(value).padEnd(3, "`");
  return `Default:\n\n${fence}\n${value.trimEnd()}\n${fence}`;
}

function actionSection(name: string, action: ActionDescription): string {
  const rows = Object.entries(action.params ?? {}).map(([parameter, { type, default: value, description }]) => {
    const otherwise = action.required?.includes(parameter) ? "required" : "";
    return [
      code(parameter),
      [type].flat().join(" or "),
      value === undefined ? otherwise : literal(value),
      prose(description),
    ];
  });
  return blocks(
    `### ${code(name)}`,
    prose(action.description),
    table(["Parameter", "Type", "Default", "Description"], rows),
  );
}

function endpointTable(metadata: Metadata): string {
  const rows = (["provides", "requires", "peers"] as const).flatMap((role) =>
    Object.entries(metadata[role] ?? {}).map(([name, endpoint]) => [
      code(name),
      role,
      code(endpoint.interface),
      endpoint.scope ?? "global",
      String(endpoint.limit ?? ""),
    ]),
  );
  return table(["Endpoint", "Role", "Interface", "Scope", "Limit"], rows);
}

function section(title: string, body: string): string {
  return body && blocks(`## ${title}`, body);
}

function blocks(...texts: string[]): string {
  return texts.filter((text) => text !== "").join("\n\n");
}

function table(headings: string[], rows: string[][]): string {
  if (rows.length === 0) return "";
  const cell = (text: string) => text.replaceAll("|", "\\|").replace(/\s*\n\s*/g, " ");
  return [headings, headings.map(() => "---"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");
}

/** Outside code, Markdown would take a placeholder such as `<unit>` for a tag, and hide it. */
function prose(text: string): string {
  return text.trim().replace(/(`+)[\s\S]*?\1|^ {4}.*|</gm, (match) => (match === "<" ? "\\<" : match));
}

function literal(value: OptionValue): string {
  return code(JSON.stringify(value));
}

function code(text: string): string {
  const ticks = backticksAround(text);
  return ticks + text + ticks;
}

function backticksAround(text: string): string {
  return "`".repeat(1 + Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)));
}
