import { Readable } from "node:stream";
// Any larger part of the library needs `import.meta`, which a charm's bundle does not have.
import { type Reader, ZipReader } from "@zip.js/zip.js/lib/zip-core-reader.js";
import { SetupError } from "./command.ts";
import { PUBLIC } from "./files.ts";
import type { Files, Host } from "./host.ts";
import type { Unpacking } from "./unpacking.ts";

function readerOf(files: Files, path: string): Reader<string> {
  const read = (start: number, length: number) => files.readBytes(path, { start, length });
  return {
    size: files.stat(path)?.size ?? 0,
    readUint8Array: async (start: number, length: number) => new Uint8Array(Buffer.concat([...read(start, length)])),
    createReadable: ({ offset, size }: { offset: number; size: number }) =>
      Readable.toWeb(Readable.from(read(offset, size), { highWaterMark: 1 })),
  } as unknown as Reader<string>;
}

/** Every member becomes a directory or a plain file, even one that calls itself a link. */
export async function unzip(host: Host, unpacking: Unpacking): Promise<void> {
  const options = { useWebWorkers: false, checkSignature: true };
  const archive = new ZipReader(readerOf(host.files, unpacking.path), options);
  try {
    for await (const entry of archive.getEntriesGenerator()) {
      const { filename: name, uncompressedSize: size } = entry;
      const write = unpacking.add({ name, size, kind: entry.directory ? "directory" : "file", mode: PUBLIC });
      if (!entry.directory) await entry.getData(new WritableStream({ write }));
    }
  } catch (error) {
    // The library's own errors have no class or code.
    const isOurs = error instanceof SetupError || !(error instanceof Error) || "code" in error;
    throw isOurs ? error : unpacking.refusal(error.message);
  }
}
