import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { layout } from "../../../src/pack/layout.ts";
import { charmFolders, generatedFiles } from "../../../src/pack/project.ts";

test("the generated files match the charms' declarations and the bundles", async () => {
  const files = await generatedFiles();
  const pages = readdirSync(join(layout.root, "docs/reference/charms")).map((name) => `docs/reference/charms/${name}`);
  const terraform = ["terraform/bundles.tf", "terraform/endpoints.tf"];
  const paths = ["charmcraft.yaml", "metadata.yaml", "config.yaml", "actions.yaml", ...pages, ...terraform];
  const committed = paths.map((path) => [path, readFileSync(join(layout.root, path), "utf8")]);

  expect(Object.fromEntries(committed), "Run `npm run generate`, and remove the page of a charm that is gone").toEqual(
    Object.fromEntries(files.map(({ path, content }) => [path, content])),
  );
});

test("a misspelt charm is refused, with the choices", async () => {
  await expect(charmFolders(["etdc"])).rejects.toThrow(/no charm "etdc"\. The charms are .*etcd/);
});
