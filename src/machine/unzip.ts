import { Reader, ZipReader } from "@zip.js/zip.js/lib/zip-core-custom.js";
import { SetupError } from "./command.ts";
import { PUBLIC } from "./files.ts";
import type { Files, Host } from "./host.ts";
import type { Unpacking } from "./unpacking.ts";

class FileReader extends Reader<string> {
  constructor(
    private readonly files: Files,
    private readonly path: string,
  ) {
    super(path);
    this.size = files.stat(path)?.size ?? 0;
  }

  override async readUint8Array(start: number, length: number): Promise<Uint8Array> {
    return new Uint8Array(Buffer.concat([...this.files.readBytes(this.path, { start, length })]));
  }
}

/** Every member becomes a directory or a plain file, even one that calls itself a link. */
export async function unzip(host: Host, unpacking: Unpacking): Promise<void> {
  const options = { useWebWorkers: false, checkSignature: true };
  const archive = new ZipReader(new FileReader(host.files, unpacking.path), options);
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
