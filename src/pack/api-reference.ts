/** The API reference, from the declarations in a built package. */
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Node, Project, SyntaxKind, TypeFormatFlags } from "ts-morph";

const NOTICE = "<!-- Generated from the package's declarations by `npm run generate:api`. Do not edit. -->";

/** For a type that follows from a schema, which the reader cannot see. */
const SPELT_OUT = TypeFormatFlags.InTypeAlias | TypeFormatFlags.NoTruncation;

/** `unexported` has the types that a public signature names, and that no entry point exports. */
export function apiReference(root: string) {
  const { name: packageName, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const project = new Project({ compilerOptions: { types: [], strict: true } });
  project.addSourceFilesAtPaths(join(root, "lib/**/*.d.ts"));
  const entries = Object.entries<string>(exports).flatMap(([subpath, file]) => {
    const source = file.endsWith(".js") && project.getSourceFileOrThrow(join(root, file.replace(/js$/, "d.ts")));
    return source ? { subpath: subpath.slice(1), members: [...source.getExportedDeclarations()] } : [];
  });

  const exported = new Set<Node>(entries.flatMap(({ members }) => members.flatMap(([, nodes]) => nodes)));
  const isOurs = (node: Node) => node.getSourceFile().getFilePath().startsWith(join(root, "lib"));
  const unexported = [...exported]
    .flatMap(typesNamedBy)
    .filter((node) => isOurs(node) && !exported.has(node))
    .map((node) => `${node.getSymbol()?.getName()} in ${relative(root, node.getSourceFile().getFilePath())}`);

  const pages = entries.map(({ subpath, members }) => {
    const sections = members
      .toSorted(([a], [b]) => a.localeCompare(b, "en"))
      .map(([name, nodes]) => `## ${name}\n\n\`\`\`ts\n${nodes.map((node) => textOf(node, name)).join("\n")}\n\`\`\``);
    const content = `${[NOTICE, `# ${packageName}${subpath}`, ...sections].join("\n\n")}\n`;
    return { path: `docs/reference/api${subpath || "/main"}.md`, content };
  });
  return { pages, unexported: [...new Set(unexported)].sort() };
}

function typesNamedBy(declaration: Node): Node[] {
  return declaration
    .getDescendantsOfKind(SyntaxKind.Identifier)
    .filter((name) => !name.getParentIfKind(SyntaxKind.TypeQuery))
    .flatMap((name) => (name.getSymbol()?.getAliasedSymbol() ?? name.getSymbol())?.getDeclarations() ?? [])
    .filter(
      (node) => Node.isInterfaceDeclaration(node) || Node.isTypeAliasDeclaration(node) || Node.isClassDeclaration(node),
    );
}

/** With its comment, under the name that it is exported by, and without what only the compiler needs. */
function textOf(node: Node, name: string): string {
  const statement = Node.isVariableDeclaration(node) ? node.getVariableStatementOrThrow() : node;
  return statement
    .getText({ includeJsDocComments: true })
    .replace(/v\.InferOutput<typeof \w+>(?=;$)/, () => node.getType().getText(node, SPELT_OUT))
    .replace(/^(?:export )?(?:declare )?((?:abstract )?(?:const|function|class|interface|type)) \w+/m, `$1 ${name}`)
    .replace(/^ +(#private|private .*);\n/gm, "")
    .replace(/import\("[^"]+"\)\./g, "")
    .replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2));
}
