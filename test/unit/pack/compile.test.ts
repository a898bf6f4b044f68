import { join } from "node:path";
import { expect, test } from "vitest";
import { compileCharm } from "../../../src/pack/compile.ts";
import { layout } from "../../../src/pack/layout.ts";
import { shippingRules } from "../../../src/pack/project.ts";
import { greeter, useFolders } from "./support.ts";

const folderWith = useFolders();

const IMPORT = `import { defineCharm } from ${JSON.stringify(layout.library)};\n`;
const charm = (name: string, more = "") =>
  `defineCharm({ name: "${name}", summary: "", description: "", steps: [], ${more} })`;
const ONE = `${IMPORT}export const one = ${charm("one")};\n`;
const WITH_PROGRAM = `${IMPORT}export default ${charm("one", 'programs: ["daemon"]')};`;
const PACKER = JSON.stringify(join(layout.root, "src/pack/errors.ts"));

test("a charm may live anywhere, under any export name, with its own licence and files", async () => {
  const folder = await folderWith({
    "charm.ts": `${ONE}export default one; export const other = 1;`,
    LICENSE: "mine",
    "files/templates/run": "#!/bin/sh",
  });
  const { description, files } = await compileCharm(folder);
  expect(description.metadata.name).toBe("one");
  expect(files).toContainEqual({ path: "LICENSE", content: Buffer.from("mine") });
  expect(files).toContainEqual({ path: "templates/run", content: Buffer.from("#!/bin/sh"), executable: true });
});

test("a charm may be JavaScript, and import the package by its name", async () => {
  const source = `import { defineCharm } from "charmed-kubernetes-ts";\nexport default ${charm("one")};`;
  expect((await compileCharm(await folderWith({ "charm.js": source }))).description.metadata.name).toBe("one");
});

test("refuses a folder that is not there", async () => {
  await expect(compileCharm("no/such")).rejects.toThrow("There is no folder no/such.");
});

test("no file says where it was built", async () => {
  const { files } = await compileCharm(greeter);
  expect(files.filter(({ content }) => content.toString().includes(layout.root)).map(({ path }) => path)).toEqual([]);
});

test.each([
  ["no charm.ts", {}, /it has no charm\.ts/],
  ["no charm", { "charm.ts": "export const a = {};" }, /exactly one charm, and exports 0/],
  ["two charms", { "charm.ts": `${ONE}export const two = ${charm("two")};` }, /exactly one charm, and exports 2/],
  ["a syntax error", { "charm.ts": "export const = 1;" }, /charm\.ts:1:\d+/],
  ["a bad declaration", { "charm.ts": `${IMPORT}export default ${charm("Bad")};` }, /fails to load: .*"Bad"/],
  ["import.meta", { "charm.ts": `${ONE}console.log(import.meta.url);` }, /"import\.meta" is not available/],
  ["a missing program", { "charm.ts": WITH_PROGRAM }, /there is no .*programs\/daemon\.ts/],
  ["a file in the place of ours", { "charm.ts": ONE, "files/dispatch": "" }, /in the place of dispatch/],
  ["a file in the place of our folder", { "charm.ts": ONE, "files/bin": "" }, /in the place of bin,/],
  ["an import of the packer", { "charm.ts": `${ONE}import ${PACKER};` }, /charm\.ts imports .*pack\/errors\.ts/],
  [
    "an import of the test kit",
    { "charm.js": `${ONE}import "charmed-kubernetes-ts/testing";` },
    /charm\.js imports .*testing\/index\.ts, which must not ship/,
  ],
  [
    "an import of the partners",
    { "charm.js": `${ONE}import "charmed-kubernetes-ts/partners";` },
    /charm\.js imports .*partners\/index\.ts, which must not ship/,
  ],
  [
    "a program's lazy import of the packer",
    { "charm.ts": WITH_PROGRAM, "programs/daemon.ts": `import(${PACKER});` },
    /daemon\.ts imports .*pack\/errors\.ts, which must not ship/,
  ],
])("refuses a folder with %s", async (_, files, message) => {
  const compiling = compileCharm(await folderWith(files), shippingRules);
  await expect(compiling).rejects.toMatchObject({ name: "PackError", message: expect.stringMatching(message) });
});
