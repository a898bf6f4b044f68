import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { parse, stringify } from "yaml";
import { ROOT } from "./lab.ts";

export function useScratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "lab-test-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Copies one of `bundles/` into `folder`, with these settings for its applications. Returns the copy's path. */
export function changeBundle(name: string, folder: string, changes: Record<string, object>) {
  const bundles = join(ROOT, "bundles");
  const bundle = parse(readFileSync(join(bundles, name), "utf8"));
  for (const [app, settings] of Object.entries(bundle.applications)) {
    if (settings.charm.startsWith(".")) settings.charm = join(bundles, settings.charm);
    Object.assign(settings, changes[app]);
  }
  const file = join(folder, name);
  writeFileSync(file, stringify(bundle));
  return file;
}
