/** A fake disk and a resource hold only text, so other bytes are kept in base64 behind this mark. */
const BINARY = "base64:";

export function toText(bytes: Buffer): string {
  const text = bytes.toString();
  return Buffer.from(text).equals(bytes) && !text.startsWith(BINARY) ? text : BINARY + bytes.toString("base64");
}

export const toBytes = (text: string): Buffer =>
  text.startsWith(BINARY) ? Buffer.from(text.slice(BINARY.length), "base64") : Buffer.from(text);

export const sizeOf = (text: string): number =>
  text.startsWith(BINARY) ? Buffer.byteLength(text.slice(BINARY.length), "base64") : Buffer.byteLength(text);
