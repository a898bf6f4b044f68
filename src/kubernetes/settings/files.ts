/** The files of the option `extra-files`. Each belongs to the daemon that names it, and is rolled out and back with that. */
import { blocked, type Context, option } from "../../juju/index.ts";
import { ensureAbsent, ensureFile, type FileSpec, PRIVATE } from "../../machine/files.ts";
import type { Host } from "../../machine/host.ts";
import { parseMapping } from "../../machine/mapping.ts";
import { argsFileOf, CDK, DAEMONS } from "../paths.ts";

export const EXTRA_FILES = `${CDK}/files`;
const NAME = /\w(?:[\w.-]*\w)?/.source;
/** The charm's own documents, which may name further files. */
const DOCUMENT = new RegExp(`${CDK}/[\\w/.-]+\\.yaml`, "g");
const EXAMPLE = "{tracing.yaml: 'text'}";

export const filesOptions = {
  "extra-files": option.string({
    description: `Files that flags and configuration need, as a YAML mapping from names to their text. Every unit has them in ${EXTRA_FILES}, for root alone. A daemon that names one restarts, in turn, when it changes.`,
    default: "",
    verbatim: true,
    parse(text): ReadonlyMap<string, string> {
      const entries = Object.entries(parseMapping(text, EXAMPLE, { asText: true, uniqueKeys: true }));
      return new Map(
        entries.map(([name, content]) => {
          if (!new RegExp(`^${NAME}$`).test(name) || name.length > 200)
            throw new Error(`"${name}" is not a file's name (such as oidc-ca.pem)`);
          if (typeof content !== "string") throw new Error(`${name} has no text: begin it with | (such as ${EXAMPLE})`);
          // Editors differ on whether the last line ends.
          return [`${EXTRA_FILES}/${name}`, content.includes("\n") ? content.replace(/\n?$/, "\n") : content];
        }),
      );
    },
  }),
};

export type FilesContext = Pick<Context<typeof filesOptions>, "host" | "options">;

/** As it will be once the daemon starts. */
export const readNamedFile = ({ host, options }: FilesContext, path: string): string | undefined =>
  path.startsWith(`${EXTRA_FILES}/`) ? options["extra-files"].get(path) : host.files.read(path);

/** Those that a text names, and those that they name in turn. */
function pathsIn(text: string, read: (path: string) => string | undefined): Set<string> {
  const find = (text = "") => text.match(new RegExp(`${EXTRA_FILES}/${NAME}`, "g")) ?? [];
  const paths = new Set(find(text));
  for (const path of paths) for (const next of find(read(path))) paths.add(next);
  return paths;
}

/** Those that a daemon was last started with. */
function pathsInUse({ files }: Host, daemon: string): Set<string> {
  const args = files.read(argsFileOf(daemon)) ?? "";
  const documents = (args.match(DOCUMENT) ?? []).map((path) => files.read(path));
  return pathsIn([args, ...documents].join("\n"), (path) => files.read(path));
}

/** `settings` is all the text that the daemon is given. */
export function filesFor(context: FilesContext, daemon: string, settings: string): FileSpec[] {
  return [...pathsIn(settings, (path) => readNamedFile(context, path))].map((path) => {
    const refuse = (why: string) => blocked(`${daemon} is given ${path}, ${why}`, { code: "invalid-option" });
    const content = readNamedFile(context, path);
    if (content === undefined) throw refuse("which is not in extra-files: add it there");
    // One could roll it back under the other.
    const rival = DAEMONS.find((other) => other !== daemon && pathsInUse(context.host, other).has(path));
    if (rival) throw refuse(`which is ${rival}'s: give each a copy of its own`);
    return { path, content, mode: PRIVATE };
  });
}

/** Sees to the files that no daemon runs on. */
export function placeSpareFiles({ host, options }: FilesContext): void {
  const wanted = options["extra-files"];
  const paths = new Set([...wanted.keys(), ...host.files.list(EXTRA_FILES).map((name) => `${EXTRA_FILES}/${name}`)]);
  if (paths.size === 0) return;
  for (const daemon of DAEMONS) for (const path of pathsInUse(host, daemon)) paths.delete(path);
  for (const path of paths) {
    const content = wanted.get(path);
    if (content === undefined) ensureAbsent(host.files, path);
    else ensureFile(host.files, { path, content, mode: PRIVATE });
  }
}
