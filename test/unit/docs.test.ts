import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const NOT_OURS = /^(node_modules|dist|parts|stage|prime|overlay|\.git|\.cache)$/;

function markdownIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return NOT_OURS.test(entry.name) ? [] : markdownIn(path);
    return path.endsWith(".md") ? [path] : [];
  });
}

const withoutBlocks = (text: string) => text.replace(/^ *(`{3,})[\s\S]*?^ *\1$/gm, "");

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsIn(text: string): string[] {
  const slugs = [...withoutBlocks(text).matchAll(/^#{1,6} +(.+)$/gm)].map(([, heading]) =>
    heading
      .replace(/\]\([^)]*\)/g, "")
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

/** The relative links and images of a page, with paths from the project's root. */
function linksIn(page: string, text: string) {
  const prose = withoutBlocks(text).replace(/`[^`\n]*`/g, "");
  return [...prose.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)/gm)]
    .map(([, inline, defined]) => inline ?? defined)
    .filter((link) => !/^[a-z]+:/.test(link))
    .map((link) => {
      const [file, anchor] = link.split("#");
      return { link, path: file ? normalize(join(dirname(page), file)) : page, anchor };
    });
}

const pages = new Map(markdownIn(".").map((page) => [page, readFileSync(join(ROOT, page), "utf8")]));

function brokenLinks(page: string, text: string): string[] {
  const resolves = ({ path, anchor }) =>
    existsSync(join(ROOT, path)) && (!anchor || anchorsIn(pages.get(path) ?? "").includes(anchor));
  return linksIn(page, text).flatMap((each) => (resolves(each) ? [] : `${page}: ${each.link}`));
}

test("every relative link and anchor resolves", () => {
  expect([...pages].flatMap(([page, text]) => brokenLinks(page, text))).toEqual([]);
});

test("the README links every page", () => {
  const linked = linksIn("README.md", pages.get("README.md")).map(({ path }) => path);
  const manual = [...pages.keys()].filter((page) => page.startsWith("docs/") || page === "CONTRIBUTING.md");
  expect(manual).toContain("docs/tutorial/first-cluster.md");
  expect(manual.filter((page) => !linked.includes(page))).toEqual([]);
});

test("a missing file or heading is found, and code and other sites are left alone", () => {
  const text =
    "[a](gone.md) [`b`](lab.md#gone) [c](lab.md#lablabctl) [d](https://a.test/b) `[e](no)`\n```\n[f](no)\n```";
  expect(brokenLinks("docs/new.md", text)).toEqual(["docs/new.md: gone.md", "docs/new.md: lab.md#gone"]);
});

/** The paths that `juju deploy` and `juju refresh --path` are given, and that Juju would take for names on Charmhub. */
function barePathsIn(text: string): string[] {
  const commands = text.replaceAll("\\\n", " ").match(/juju (deploy|refresh) [^\n`|#]*/g) ?? [];
  const paths =
    /(?:^juju deploy |--path[ =]|--switch[ =]| (?=\S+\.charm\b))["']?([\w-]+(?:\/[^\s"']+|\.charm|\.ya?ml))/g;
  return commands.flatMap((command) => Array.from(command.matchAll(paths), ([, path]) => path));
}

test("every charm and bundle that a command names has a path that Juju takes", () => {
  expect([...pages].flatMap(([page, text]) => barePathsIn(text).map((path) => `${page}: ${path}`))).toEqual([]);
});

test("a bare path is found wherever a command has it", () => {
  const bare = "juju deploy bundles/a.yaml\n`juju deploy -n 2 b.charm`\njuju refresh c \\\n  --path=dist/c.charm";
  const fine = "juju deploy ./d.charm --config e.yaml --resource f=dist/f.snap\njuju refresh g --path ../dist/g.charm";
  expect(barePathsIn(`${bare}\n${fine}`)).toEqual(["bundles/a.yaml", "b.charm", "dist/c.charm"]);
});
