import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { compareText } from "../machine/order.ts";
import { toYaml } from "../machine/yaml.ts";
import { type CompiledCharm, type CompileOptions, compileCharm } from "./compile.ts";
import { type CharmFile, createAtomically, modeOf } from "./files.ts";
import { layout } from "./layout.ts";
import { localRuntime, type NodeRuntime } from "./runtime.ts";

export const UBUNTU_RELEASES = ["22.04", "24.04"] as const;

/** 1980-01-01 as a zip stores it. A `Date` would be stored in the builder's time zone. */
const EARLIEST_DATE = 0x0021_0000;

export interface PackerOptions {
  /** The Node that the charms carry. By default, the one running. */
  readonly runtime?: NodeRuntime;
  /** Where the compressed Node is kept between builds. */
  readonly cache?: string;
}

export type PackedCharm = CompiledCharm & { readonly archive: string };

/** Writes `.charm` files that all carry the same Node, which it compresses at most once. */
export class Packer {
  private constructor(
    readonly runtime: NodeRuntime,
    private readonly zippedBinary: Uint8Array,
    private readonly runtimeFiles: readonly CharmFile[],
  ) {}

  static async create({ runtime, cache = layout.cache }: PackerOptions = {}): Promise<Packer> {
    const node = runtime ?? (await localRuntime());
    const binary = await readFile(node.binary);
    const digest = createHash("sha256").update(binary).digest("hex");
    const cached = join(cache, "pack-v1", `node-${digest}.zip`);
    if (!existsSync(cached)) await writeZip(cached, [{ path: "bin/node", content: binary, executable: true }]);

    return new Packer(node, await readFile(cached), [
      { path: "bin/node.sha256", content: `${digest}\n` },
      { path: "bin/node.LICENSE", content: await licenceOf(node) },
      { path: "manifest.yaml", content: manifestFor(node) },
    ]);
  }

  /** Packs the charm in `folder` as `<outDir>/<name>.charm`. The same sources and tools give the same bytes. */
  async pack(folder: string, outDir: string, options?: CompileOptions): Promise<PackedCharm> {
    return this.archive(await compileCharm(folder, options), outDir);
  }

  /** Like `pack`, for a charm that is already compiled. */
  async archive(charm: CompiledCharm, outDir: string): Promise<PackedCharm> {
    const archive = join(outDir, `${charm.description.metadata.name}.charm`);
    await writeZip(archive, [...charm.files, ...this.runtimeFiles], this.zippedBinary);
    return { ...charm, archive };
  }
}

async function licenceOf({ licence, version }: NodeRuntime): Promise<string> {
  return licence ? readFile(licence, "utf8") : `See https://github.com/nodejs/node/blob/v${version}/LICENSE\n`;
}

function manifestFor({ architecture }: NodeRuntime): string {
  const bases = UBUNTU_RELEASES.map((channel) => ({ name: "ubuntu", channel, architectures: [architecture] }));
  return toYaml({ bases });
}

/** The entries of `startingWith`, another zip, are copied without being compressed again. */
async function writeZip(path: string, files: readonly CharmFile[], startingWith?: Uint8Array): Promise<void> {
  const zip = new ZipWriter(new Uint8ArrayWriter(), {
    rawLastModDate: EARLIEST_DATE,
    extendedTimestamp: false,
    useWebWorkers: false,
  });
  if (startingWith) await zip.appendZip(new Uint8ArrayReader(startingWith));
  for (const file of files.toSorted((a, b) => compareText(a.path, b.path))) {
    const bytes = typeof file.content === "string" ? new TextEncoder().encode(file.content) : file.content;
    await zip.add(file.path, new Uint8ArrayReader(bytes), { unixMode: modeOf(file) });
  }
  const bytes = await zip.close();
  await createAtomically(path, (draft) => writeFile(draft, bytes, { flush: true }));
}
