import { createHash } from "node:crypto";
import { explaining } from "./command.ts";
import type { Host } from "./host.ts";

export const HASHES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"] as const;

/** The digest of a file of any size or content, in hexadecimal. */
export function digestOf(host: Host, path: string, hash: (typeof HASHES)[number] = "sha256"): Promise<string> {
  return explaining(`read ${path}`, () => {
    const digest = createHash(hash);
    for (const chunk of host.files.readBytes(path)) digest.update(chunk);
    return digest.digest("hex");
  });
}
