import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dependencyFrom } from "../../../src/pack/installation.ts";
import { PACKAGE_NAME } from "../../../src/pack/layout.ts";
import { scaffold } from "../../../src/pack/scaffold.ts";
import { useFolders } from "./support.ts";

const folderWith = useFolders();

test.each(["My-Charm", "my_charm", "1st", "web-2", "../up", ""])(
  "refuses the name %j, and writes nothing",
  async (name) => {
    const parent = await folderWith();
    await expect(scaffold(name, join(parent, "new"), "ts")).rejects.toMatchObject({
      name: "PackError",
      message: expect.stringContaining(`Juju does not accept "${name}"`),
    });
    expect(readdirSync(parent)).toEqual([]);
  },
);

test("refuses a folder that is not empty, and a file", async () => {
  const folder = await folderWith({ "notes.txt": "mine" });
  await expect(scaffold("a", folder, "ts")).rejects.toThrow(`${folder} is not empty: it has notes.txt`);
  await expect(scaffold("a", join(folder, "notes.txt"), "ts")).rejects.toThrow("notes.txt is a file");
  expect(readdirSync(folder)).toEqual(["notes.txt"]);
});

test("starts in a new git repository", async () => {
  const folder = await folderWith({ ".git/HEAD": "" });
  await scaffold("a", folder, "js");
  expect(readdirSync(folder)).toEqual([".git", ".gitignore", "charm.js", "charm.test.js", "package.json"]);
});

test.each([
  ["a tarball", { dependencies: { [PACKAGE_NAME]: "file:../p.tgz" } }, "file:../../p.tgz"],
  ["a git URL", { devDependencies: { [PACKAGE_NAME]: "git+file:///repo#v1" } }, "git+file:///repo#v1"],
  ["nowhere that is known", {}, `file:../node_modules/${PACKAGE_NAME}`],
])("a new charm depends on a package that came from %s", async (_, manifest, dependency) => {
  const home = await folderWith({ "package.json": JSON.stringify(manifest) });
  expect(dependencyFrom(join(home, "new"), join(home, "node_modules", PACKAGE_NAME))).toBe(dependency);
});
