import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { Parser } from "tar/parse";
import type { ReadEntry } from "tar/read-entry";
import { runTo } from "./command.ts";
import { PRIVATE } from "./files.ts";
import type { Host } from "./host.ts";
import type { Unpacking } from "./unpacking.ts";

const GZIP = "1f8b";
/** Node has none of these, so the machine's programs are run. */
const OTHER_COMPRESSORS = [
  { magic: "fd377a585a00", program: "xz", suffix: "xz" },
  { magic: "425a68", program: "bzip2", suffix: "bz2" },
  { magic: "28b52ffd", program: "zstd", suffix: "zst" },
];
const KINDS: Partial<Record<ReadEntry["type"], "file" | "directory">> = {
  File: "file",
  OldFile: "file",
  Directory: "directory",
};

const startsWith = (bytes: Buffer | undefined, magic: string) => !!bytes?.toString("hex", 0, 6).startsWith(magic);

/** One pass, in which no more than a chunk is in memory. */
export async function untar(host: Host, unpacking: Unpacking): Promise<void> {
  const [head] = host.files.readBytes(unpacking.path, { start: 0, length: 6 });
  const source = host.files.readBytes(await decompressOthers(host, unpacking, head));
  const parse = (chunks: AsyncIterable<Buffer> | Iterable<Buffer>) => parseMembers(chunks, unpacking);
  await (startsWith(head, GZIP) ? pipeline(source, createGunzip({ chunkSize: 1 << 20 }), parse) : parse(source));
}

/** Resolves to the path of what Node can read. */
async function decompressOthers(host: Host, unpacking: Unpacking, head: Buffer | undefined): Promise<string> {
  const { path, scratch, mostRawBytes } = unpacking;
  const compressor = OTHER_COMPRESSORS.find(({ magic }) => startsWith(head, magic));
  if (!compressor) return path;
  const copy = `${scratch}/archive.${compressor.suffix}`;
  host.files.copy(path, copy, PRIVATE);
  const command = ["prlimit", `--fsize=${mostRawBytes}`, "--core=0", compressor.program, "--decompress", copy] as const;
  await runTo(`unpack ${path}`, host, command, { timeoutMs: 30 * 60_000 });
  host.files.remove(copy);
  return `${scratch}/archive`;
}

async function parseMembers(chunks: AsyncIterable<Buffer> | Iterable<Buffer>, unpacking: Unpacking): Promise<void> {
  const notTar = () => unpacking.refusal("it does not look like a tar archive");
  let [bytes, hasMembers, hasEnded] = [0, false, false];
  function add(entry: ReadEntry): void {
    const { path: name, type, size, mode = PRIVATE } = entry;
    hasMembers = true;
    entry.on("data", unpacking.add({ name, kind: KINDS[type] ?? "other", size, mode }));
  }
  const parser = new Parser({ brotli: false, zstd: false, onReadEntry: add });
  parser.on("ignoredEntry", add);
  parser.on("eof", () => {
    hasEnded = true;
  });
  parser.on("warn", (_code, message) => {
    throw hasMembers ? unpacking.refusal(`it is damaged: ${message}`) : notTar();
  });

  for await (const chunk of chunks) {
    // The parser would inflate it, all at once.
    if (bytes === 0 && startsWith(chunk, GZIP)) throw notTar();
    bytes += chunk.length;
    unpacking.checkRawSize(bytes);
    // What follows the end is still read, since gzip's checksum comes last.
    if (!hasEnded) parser.write(chunk);
  }
  parser.end();
}
