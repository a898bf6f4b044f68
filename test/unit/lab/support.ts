import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "lab-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function fileWith(content: string, folder = scratch(), name = "file.yaml") {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}
