/** The npm package, installed in empty folders outside the checkout. It needs npm's registry, but no root and no lab. */
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { publint } from "publint";
import { beforeAll, describe, expect, test } from "vitest";
import { digestOfFolder } from "../../lab/src/supplies/cache.ts";
import { apiReference } from "../../src/pack/api-reference.ts";
import { compileCharm } from "../../src/pack/compile.ts";
import { writeTree } from "../../src/pack/files.ts";
import { Packer, readCharm } from "../../src/pack/index.ts";
import { layout, PACKAGE_NAME } from "../../src/pack/layout.ts";
import { useScratchFolder } from "../cluster/support/setup.ts";
import { copyExample, lendCompressedNode, runIn, snapshot, tarballOf } from "./support/package.ts";

const CONSUMER = `
import { type Checks, type Context, defineCharm, doctorActionsOf, option, RolledBack, turns } from "${PACKAGE_NAME}";
import { installPackages, installSnap, parseAddress } from "${PACKAGE_NAME}";
import { type BucketAccess, s3Requirer } from "${PACKAGE_NAME}/interfaces";
import { Cluster } from "${PACKAGE_NAME}/partners";
import { runProgram } from "${PACKAGE_NAME}/program";
import { Harness, on, TestModel } from "${PACKAGE_NAME}/testing";

const options = { address: option.string({ description: "", default: "::1", parse: parseAddress }) };
const checks: Checks<Context> = { disk: ({ found }) => found({ cause: "It is full", look: "df" }) };
const { myTurn, passTurn } = turns("peers");

async function install({ host, log, need, options: { address } }: Context<typeof options>) {
  await installPackages(host, ["nginx"]);
  await installSnap(host, { name: "etcd", classic: false }, "3.4/stable").catch(async (error) => {
    if (error instanceof RolledBack) (await need(myTurn)).halt();
  });
  // @ts-expect-error An option has the type that its parser returns.
  address satisfies number;
  // @ts-expect-error The logger is typed too.
  log.shout();
}

const actions = doctorActionsOf(async () => ({ checks }));
const charm = defineCharm({ name: "a", summary: "", description: "", options, actions, steps: [install, passTurn] });
(await new Harness(charm).run(on.install())).state.status.message satisfies string;
new TestModel({ seed: 1 }).deploy(charm);
new Cluster({ cni: "awaited" }).deploy(charm) satisfies string;
const open = ({ relations }: Context<{}, { s3: typeof s3Requirer }>) => relations.s3.request("a");
open satisfies (context: never) => Promise<BucketAccess | undefined>;
runProgram(async (_, log) => log.info("Started"));
`;

const STRICT = { compilerOptions: { strict: true, module: "nodenext", target: "es2023", types: [], noEmit: true } };

const scratch = useScratchFolder();
const homes = { tarball: join(scratch, "from tarball"), "git URL": join(scratch, "from git") };
const examples = { tarball: "notes", "git URL": "hello-web" };
const installedIn = (home: string) => join(home, "node_modules", PACKAGE_NAME);
const charmTs = (cwd: string, ...args: string[]) => runIn(cwd, "npx", "--no", "--", "charm-ts", ...args);
const listing = (folder: string) => readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();

async function install(home: string, source: string) {
  mkdirSync(home);
  await runIn(home, "npm", "install", source);
}

/** Installing a project's own TypeScript and Vitest would take longer than all that is tested with them. */
function lendTools(project: string) {
  mkdirSync(join(project, "node_modules/.bin"), { recursive: true });
  for (const tool of ["vitest", ".bin/vitest", ".bin/tsc"]) {
    symlinkSync(join(layout.root, "node_modules", tool), join(project, "node_modules", tool));
  }
}

function expectOneLibraryAndNoKit(project: string, name: string) {
  const bundle = readFileSync(join(project, "dist", name, "charm/lib/charm.cjs"), "utf8");
  expect(bundle.match(/^\/\/ .*juju\/status\.js$/gm)).toHaveLength(1);
  expect(bundle).not.toMatch(/^\/\/ .*\/lib\/(testing|partners|pack|charms|kubernetes)\//m);
}

beforeAll(async () => {
  const source = await snapshot(scratch);
  await Promise.all([
    // Compresses Node once, for the tests to borrow.
    Packer.create(),
    install(homes["git URL"], source.url),
    tarballOf(source).then((tarball) => install(homes.tarball, tarball)),
  ]);
});

test("both ways install the same files, and only those that are needed", () => {
  const installed = installedIn(homes.tarball);
  expect(digestOfFolder(installedIn(homes["git URL"]))).toBe(digestOfFolder(installed));
  expect(listing(join(installed, "docs"))).toEqual(listing(join(layout.root, "docs")));
  expect(listing(installed).filter((path) => !/^(lib|docs)\//.test(path))).toEqual([
    ...["CHANGELOG.md", "LICENSE", "README.md", "docs", "hooks", "hooks/dispatch", "lib", "package.json"],
    ...["src", "src/pack", "src/pack/pinned-node.sh", "src/pack/pinned-node.sha256"],
  ]);
  for (const home of Object.values(homes)) {
    expect(["tsx", "typescript", "vitest"].filter((tool) => existsSync(join(home, "node_modules", tool)))).toEqual([]);
  }
});

test("publint has nothing to say", async () => {
  expect((await publint({ pkgDir: installedIn(homes.tarball), pack: false })).messages).toEqual([]);
});

test("every type that a public signature names is exported, and the API reference is current", () => {
  const installed = installedIn(homes.tarball);
  const { pages, unexported } = apiReference(installed);
  expect(unexported).toEqual([]);
  for (const { path, content } of pages)
    expect(readFileSync(join(installed, path), "utf8"), "run npm run generate:api").toBe(content);
});

describe.concurrent.each(Object.entries(homes))("from a %s", (source, home) => {
  test("its types check, with those of its dependencies, under strict and nodenext", async () => {
    const folder = join(home, "consumer");
    await writeTree(folder, [
      { path: "consumer.mts", content: CONSUMER },
      { path: "tsconfig.json", content: JSON.stringify(STRICT) },
    ]);
    expect((await runIn(folder, join(layout.root, "node_modules/.bin/tsc"))).stdout).toBe("");
  });

  test("an example passes its tests, and packs", async () => {
    const name = examples[source];
    const folder = await copyExample(home, name);
    lendTools(folder);
    expect((await runIn(folder, "npm", "test")).stdout).toMatch(/Tests +\d+ passed/);

    await lendCompressedNode(folder);
    await runIn(folder, "npm", "run", "pack");
    expectOneLibraryAndNoKit(folder, name);
  });
});

describe.concurrent("the command", () => {
  const home = homes.tarball;

  test("starts a charm that installs its own copy, grows as in the tutorial, and is packed with one library", async () => {
    await charmTs(home, "init", "greeter");
    const folder = join(home, "greeter");
    await runIn(folder, "npm", "pkg", "delete", "devDependencies");
    await runIn(folder, "npm", "install");
    lendTools(folder);
    const page = readFileSync(join(installedIn(folder), "docs/tutorial/first-charm.md"), "utf8");
    const files = [...page.matchAll(/^Save this as `(.+?)`:\n\n```ts\n(.*?)```/gms)];
    await writeTree(
      folder,
      files.map(([, path, content]) => ({ path, content })),
    );
    await runIn(folder, "sh", "-ec", page.match(/^sed .*/gm).join("\n"));
    expect((await runIn(folder, "npm", "test")).stdout).toMatch(/Tests +3 passed/);

    // By another installation's command, so that there are two copies to choose from.
    await charmTs(homes["git URL"], "pack", folder, "--cache", layout.cache);
    expectOneLibraryAndNoKit(homes["git URL"], "greeter");
  });

  test("packs our five as the checkout does, and writes nothing to node_modules", async () => {
    const before = listing(join(home, "node_modules"));
    await lendCompressedNode(home);
    await charmTs(home, "pack-kubernetes");
    expect(listing(join(home, "node_modules"))).toEqual(before);

    const names = readdirSync(layout.charms);
    expect(readdirSync(join(home, "dist"))).toEqual(names.flatMap((name) => [name, `${name}.charm`]).sort());
    for (const name of names) {
      const { description, files } = await compileCharm(join(layout.charms, name));
      expect((await readCharm(join(home, "dist", `${name}.charm`))).metadata.name).toBe(description.metadata.name);
      for (const { path, content } of files) {
        const packed = readFileSync(join(home, "dist", name, "charm", path), "utf8");
        // Comments in the bundles name their sources, and NOTICES names this package.
        if (!/^(lib\/|NOTICES)/.test(path)) expect(packed, path).toBe(content.toString());
      }
    }
  });

  test("starts a charm in JavaScript that passes its tests on plain Node, and packs", async () => {
    await charmTs(homes["git URL"], "init", "plain", "--js");
    const folder = join(homes["git URL"], "plain");
    expect((await runIn(folder, "npm", "test")).stdout).toMatch(/pass 2\n/);

    await lendCompressedNode(folder);
    await runIn(folder, "npm", "run", "pack");
    expect((await readCharm(join(folder, "dist/plain.charm"))).config.options).toHaveProperty("greeting");
  });

  test("refuses a folder with no charm in one line, and writes nothing", async () => {
    const folder = join(home, "empty");
    mkdirSync(folder);
    await expect(charmTs(folder, "pack")).rejects.toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^error: .*empty is not a charm's folder: it has no charm\.ts or charm\.js\.$/m),
    });
    expect(readdirSync(folder)).toEqual([]);
  });
});
