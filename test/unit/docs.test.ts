import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { CHARMS } from "../../src/partners/cluster.ts";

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

test("the README or the index links every page", () => {
  const linked = ["README.md", "docs/README.md"].flatMap((page) =>
    linksIn(page, pages.get(page)).map(({ path }) => path),
  );
  const manual = [...pages.keys()].filter((page) => page.startsWith("docs/") || page === "CONTRIBUTING.md");
  expect(manual).toContain("docs/tutorial/first-cluster.md");
  expect(manual.filter((page) => !linked.includes(page))).toEqual([]);
});

test("a missing file or heading is found, and code and other sites are left alone", () => {
  const text =
    "[a](gone.md) [`b`](lab.md#gone) [c](lab.md#lablabctl) [d](https://a.test/b) `[e](no)`\n```\n[f](no)\n```";
  const page = "docs/reference/new.md";
  expect(brokenLinks(page, text)).toEqual([`${page}: gone.md`, `${page}: lab.md#gone`]);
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

const DECLARED = new Map(Object.values(CHARMS).map(({ description }) => [description.metadata.name, description]));
DECLARED.set("network-etcd", DECLARED.get("etcd"));
/** Applications of other projects' charms, whose declarations are not here. Any other unknown name is a mistake. */
const OTHERS = ["calico", "vault"];
const FLAG_WITH_VALUE = /^(-m|--model|--wait|--format|--params|--file)$/;

/** The words after `juju run` and `juju config`, in blocks and in running text. */
function commandsIn(text: string) {
  const commands = text
    .replaceAll("\\\n", " ")
    .matchAll(/\bjuju (run|config) ((?:'[^'\n]*'|"[^"\n]*"|[^\n`|#;&>)])*)/g);
  return Array.from(commands, ([, verb, rest]) => {
    const words: string[] = rest.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [];
    return { verb, words: words.filter((word, at) => !word.startsWith("-") && !FLAG_WITH_VALUE.test(words[at - 1])) };
  });
}

const nameIn = (setting: string) => setting.split("=")[0];

function unknownInRun({ actions }, [action, ...params]: string[]): string[] {
  if (!actions[action]) return [`action ${action}`];
  return params.map(nameIn).flatMap((name) => (actions[action].params?.[name] ? [] : `parameter ${name} of ${action}`));
}

function unknownInConfig({ config }, settings: string[]): string[] {
  const names = settings.flatMap((setting) => nameIn(setting).split(","));
  return names.flatMap((name) => (config.options[name] ? [] : `option ${name}`));
}

/** What the commands name that their charms lack. A placeholder such as `<unit>` names no charm. */
function unknownNamesIn(text: string): string[] {
  return commandsIn(text).flatMap(({ verb, words }) => {
    const count = verb === "run" ? words.filter((word) => /^[^=]+\/[^=]+$/.test(word)).length : 1;
    const apps = new Set(words.slice(0, count).map((target) => target.split("/")[0]));
    const unknownIn = verb === "run" ? unknownInRun : unknownInConfig;
    return [...apps].flatMap((app) => {
      if (OTHERS.includes(app) || !/^[a-z]/.test(app)) return [];
      if (!DECLARED.has(app)) return `no charm is deployed as ${app}`;
      return unknownIn(DECLARED.get(app), words.slice(count)).map((what) => `${app} has no ${what}`);
    });
  });
}

test("every action, parameter and option in a command exists in the charm that it names", () => {
  // These pages are about charms that their readers write.
  const isAboutOthers = (page: string) =>
    /^examples\/|\/(library|test-kit|first-charm|test-against-a-cluster)\.md$|\/api\//.test(page);
  const manual = [...pages].filter(([page]) => !isAboutOthers(page));
  expect(manual.flatMap(([, text]) => commandsIn(text)).length).toBeGreaterThan(100);
  expect(manual.flatMap(([page, text]) => unknownNamesIn(text).map((what) => `${page}: ${what}`))).toEqual([]);
});

test.each([
  ["juju run etcd/0 drain", ["etcd has no action drain"]],
  ["Run `juju run -m k8s etcd/0 easyrsa/leader health` now", ["easyrsa has no action health"]],
  ["juju run network-etcd/leader restore --wait 5m \\\n  form=a/b", ["network-etcd has no parameter form of restore"]],
  ["juju config etcd port=1 tls_cipher_suites='a | b' prot=2", ["etcd has no option prot"]],
  ["juju config etcd --reset port,labels", ["etcd has no option labels"]],
  ["juju config ectd port=1", ["no charm is deployed as ectd"]],
  ["juju run etcd/0 restore from=latest --format=json | jq .a  # or b=c", []],
  ["`juju run <unit> reconcile`, `juju config` and `juju run vault/leader refresh-secrets`", []],
])("the unknown names are found in: %s", (text, found) => {
  expect(unknownNamesIn(text)).toEqual(found);
});
