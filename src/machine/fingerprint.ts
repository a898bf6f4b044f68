import { hash } from "node:crypto";

/** A SHA-256 digest of any JSON values. */
export function fingerprint(...inputs: unknown[]): string {
  return hash("sha256", JSON.stringify(inputs));
}
