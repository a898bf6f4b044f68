import { writeFile } from "node:fs/promises";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { stringify } from "yaml";

/** Writes a charm archive. A file given as an object is written as YAML, and one given as text is executable. */
export async function writeCharm(path: string, files: Record<string, string | object>): Promise<string> {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  for (const [name, content] of Object.entries(files)) {
    const isText = typeof content === "string";
    await zip.add(name, new TextReader(isText ? content : stringify(content)), { unixMode: isText ? 0o755 : 0o644 });
  }
  await writeFile(path, await zip.close());
  return path;
}
