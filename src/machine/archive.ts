/** Archives. Every failure is a `SetupError` that names the cause. */
import { explaining, runTo, SetupError } from "./command.ts";
import { PRIVATE } from "./files.ts";
import type { Files, Host, Owner } from "./host.ts";
import { withScratch } from "./scratch.ts";
import { escapes, type Limits, withContents } from "./unpacking.ts";

/** Enough for a database of several gigabytes. */
const SLOW = { timeoutMs: 30 * 60_000, env: { LC_ALL: "C" } };

export interface Destination {
  readonly path: string;
  /** Root by default. Pass `files.stat(UBUNTU_HOME)` for an archive that `juju scp` is to fetch. */
  readonly owner?: Owner;
}

/** Packs and compresses `members`, which are relative to `directory`. The archive is 0600, and appears only once whole. */
export function packDirectory(host: Host, directory: string, members: readonly string[], to: Destination) {
  return withScratch(host, "packing", async (scratch) => {
    // Not in place, since tar would follow a link that the destination's owner had put there.
    const draft = `${scratch}/archive`;
    const flags = ["--create", "--gzip", "--sort=name", `--file=${draft}`, `--directory=${directory}`];
    await runTo(`write ${to.path}`, host, ["tar", ...flags, "--", ...members], SLOW);
    await explaining(`write ${to.path}`, () => host.files.copy(draft, to.path, PRIVATE));
    if (to.owner) host.files.chown(to.path, to.owner.uid, to.owner.gid);
  });
}

/** By relative path. A path that ends in a slash is an empty directory. */
export type Texts = Readonly<Record<string, string>>;

export function writeTexts(files: Files, directory: string, texts: Texts): void {
  for (const [name, text] of Object.entries(texts)) {
    if (escapes(name)) throw new SetupError(`Cannot write to ${directory}: "${name}" leads out of it`);
    if (name.endsWith("/")) files.makeDirectory(`${directory}/${name}`);
    else files.write(`${directory}/${name}`, text, PRIVATE);
  }
}

/** Like `packDirectory`, for what is in memory. */
export function packTexts(host: Host, texts: Texts, to: Destination) {
  return withScratch(host, "texts", async (scratch) => {
    writeTexts(host.files, scratch, texts);
    await packDirectory(host, scratch, host.files.list(scratch), to);
  });
}

/**
 * Checks a tar archive from anywhere, compressed or not, and lends `read` a private directory with its contents. It holds
 * only files and directories, all root's. To keep any, rename or copy them out.
 */
export async function withUnpacked<T>(
  host: Host,
  path: string,
  limits: Limits,
  read: (directory: string) => Promise<T>,
) {
  const { untar } = await import("./untar.ts");
  return withContents(host, { path, limits, scratchName: "unpacking" }, (into) => untar(host, into), read);
}

/** The same for a zip file. */
export async function withUnzipped<T>(
  host: Host,
  path: string,
  limits: Limits,
  read: (directory: string) => Promise<T>,
) {
  const { unzip } = await import("./unzip.ts");
  return withContents(host, { path, limits, scratchName: "unzipping" }, (into) => unzip(host, into), read);
}
