import { createHash } from "node:crypto";

/** A SHA-256 digest of any JSON values. */
export function fingerprint(...inputs: unknown[]): string {
  return createHash("sha256").update(JSON.stringify(inputs)).digest("hex");
}
