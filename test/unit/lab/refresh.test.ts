import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { checkUpload, requireNewResources } from "../../../lab/src/client/resources.ts";
import { UnitFiles } from "../../../lab/src/controller/unit-files.ts";
import { folderWith, writeFiles } from "./support.ts";

const charmOf = (files: Record<string, string>) => ({ folder: folderWith(files), paths: Object.keys(files) });

function read(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(folder, path), readFileSync(path, "utf8")]));
}

const withResources = (filenames: Record<string, string>) => ({
  metadata: {
    resources: Object.fromEntries(Object.entries(filenames).map(([name, filename]) => [name, { filename }])),
  },
});

test("a refresh, and one back, swap the archives' files and keep those that were in neither", async () => {
  const python = { dispatch: "python", "src/charm.py": "", "bin/tool": "", version: "" };
  const node = { dispatch: "node", bin: "", "version/number": "" };
  const madeAtRunTime = { ".unit-state.db": "state", "src/__pycache__/charm.pyc": "" };
  const unit = new UnitFiles(folderWith(), "app/0");
  await unit.provideCharm(charmOf(python));
  writeFiles(unit.charmDir, madeAtRunTime);

  for (const files of [node, python]) {
    await unit.provideCharm(charmOf(files));
    expect(read(unit.charmDir)).toEqual({ ...files, ...madeAtRunTime });
  }
});

test("a refresh must supply the resources that it adds, and no others", () => {
  const deployed = withResources({ plugins: "plugins.tar.gz" });
  const next = withResources({ plugins: "plugins.tar.gz", kubelet: "kubelet.snap" });
  expect(() => requireNewResources(deployed, next, ["plugins"])).toThrow('new resource "kubelet" was missing');
  expect(() => requireNewResources(deployed, next, ["kubelet"])).not.toThrow();
  expect(() => requireNewResources(next, deployed, [])).not.toThrow();
});

test("an upload needs a declared name, and the declared file's last extension", () => {
  const charm = withResources({ plugins: "plugins.tar.gz" });
  expect(() => checkUpload(charm, "plugins", "/in/other.gz")).not.toThrow();
  expect(() => checkUpload(charm, "plugins", "/in/plugins.tgz")).toThrow('upload "plugins.tgz", expected ".gz"');
  expect(() => checkUpload(charm, "other", "/in/other.gz")).toThrow('unrecognized resource "other"');
});
