import { runTo } from "./command.ts";
import type { Host } from "./host.ts";

export const HASHES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"] as const;

/** The digest of a file of any size or content, in hexadecimal. */
export async function digestOf(host: Host, path: string, hash: (typeof HASHES)[number] = "sha256"): Promise<string> {
  const output = await runTo(`read ${path}`, host, [`${hash}sum`, "--zero", path], { timeoutMs: 30 * 60_000 });
  return output.slice(0, output.indexOf(" "));
}
