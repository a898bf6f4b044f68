import type { Host } from "./host.ts";

export const LOWER_ALPHANUMERIC = "abcdefghijklmnopqrstuvwxyz0123456789";
export const ALPHANUMERIC = `ABCDEFGHIJKLMNOPQRSTUVWXYZ${LOWER_ALPHANUMERIC}`;

export function randomText(host: Host, length: number, alphabet: string): string {
  // Bytes past the last whole multiple of the alphabet would favour its first letters.
  const fair = 256 - (256 % alphabet.length);
  let text = "";
  while (text.length < length) {
    for (const byte of host.randomBytes(length)) if (byte < fair) text += alphabet[byte % alphabet.length];
  }
  return text.slice(0, length);
}
