import { ensureDirectory, PRIVATE_DIRECTORY } from "./files.ts";
import type { Host } from "./host.ts";

const SCRATCH = "/var/lib/charm-state/scratch";

/**
 * Lends `work` an empty directory that only root can enter. Its path follows from `name`, so what a killed hook leaves
 * is cleared by the next. The machine lock rules out a race.
 */
export function withScratch<T>(host: Host, name: string, work: (directory: string) => Promise<T>): Promise<T> {
  return withScratchAt(host, `${SCRATCH}/${name}`, work);
}

/** For a program that is confined, and can reach only its own places. */
export async function withScratchAt<T>(
  host: Host,
  directory: string,
  work: (directory: string) => Promise<T>,
): Promise<T> {
  host.files.remove(directory);
  ensureDirectory(host.files, { path: directory, mode: PRIVATE_DIRECTORY });
  try {
    return await work(directory);
  } finally {
    host.files.remove(directory);
  }
}
