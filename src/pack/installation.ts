import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import * as v from "valibot";
import { readJson } from "../machine/json.ts";
import { layout, PACKAGE_NAME } from "./layout.ts";

const Dependencies = v.optional(v.record(v.string(), v.string()), {});
const Manifest = v.object({
  version: v.optional(v.string(), "0.0.0"),
  dependencies: Dependencies,
  devDependencies: Dependencies,
});

export const readOwnManifest = () =>
  v.parse(Manifest, JSON.parse(readFileSync(join(layout.root, "package.json"), "utf8")));

/**
 * How a project in `folder` can depend on the copy of this package at `root`. Its name is on no registry, so the answer
 * is the tarball or git URL that it was installed from, or else the copy itself.
 */
export function dependencyFrom(folder: string, root = layout.root): string {
  const owner = dirname(dirname(root));
  const declared = basename(dirname(root)) === "node_modules" ? declaredIn(join(owner, "package.json")) : undefined;
  if (declared && !declared.startsWith("file:")) return declared;
  return `file:${relative(folder, declared ? resolve(owner, declared.slice("file:".length)) : root)}`;
}

function declaredIn(path: string): string | undefined {
  const manifest = existsSync(path) ? readJson(Manifest, readFileSync(path, "utf8")) : undefined;
  return manifest?.dependencies[PACKAGE_NAME] ?? manifest?.devDependencies[PACKAGE_NAME];
}
