import { ensureFile, PUBLIC } from "./files.ts";
import type { Files } from "./host.ts";

export const FSTAB = "/etc/fstab";

export const readFstab = (files: Files): string[] => files.read(FSTAB)?.replace(/\n$/, "").split("\n") ?? [];

/** Makes `entry` the only line for a mount point, whoever wrote the others. Undefined leaves none. */
export function setFstabEntry(files: Files, mountPoint: string, entry: string | undefined): void {
  const others = readFstab(files).filter((line) => line.startsWith("#") || line.trim().split(/\s+/)[1] !== mountPoint);
  ensureFile(files, { path: FSTAB, content: `${others.concat(entry ?? []).join("\n")}\n`, mode: PUBLIC });
}
