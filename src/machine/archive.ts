/** Tar archives, through the machine's own GNU tar. Every failure is a `SetupError` that names the cause. */
import { runTo, SetupError } from "./command.ts";
import { PRIVATE } from "./files.ts";
import type { Files, Host } from "./host.ts";
import { withScratch } from "./scratch.ts";

/** Enough for a database of several gigabytes. */
const SLOW = { timeoutMs: 30 * 60_000, env: { LC_ALL: "C" } };

export interface Destination {
  readonly path: string;
  /** Root by default. Pass `files.stat(UBUNTU_HOME)` for an archive that `juju scp` is to fetch. */
  readonly owner?: { readonly uid: number; readonly gid: number };
}

/** Packs and compresses `members`, which are relative to `directory`. The archive is 0600, and appears only once whole. */
export function packDirectory(host: Host, directory: string, members: readonly string[], to: Destination) {
  return withScratch(host, "packing", async (scratch) => {
    // Not in place, since tar would follow a link that the destination's owner had put there.
    const draft = `${scratch}/archive`;
    const flags = ["--create", "--gzip", "--sort=name", `--file=${draft}`, `--directory=${directory}`];
    await runTo(`write ${to.path}`, host, ["tar", ...flags, "--", ...members], SLOW);
    try {
      host.files.copy(draft, to.path, PRIVATE);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw code ? new SetupError(`Cannot write ${to.path}: ${code}`) : error;
    }
    if (to.owner) host.files.chown(to.path, to.owner.uid, to.owner.gid);
  });
}

/** By relative path. A path that ends in a slash is an empty directory. */
export type Texts = Readonly<Record<string, string>>;

export function writeTexts(files: Files, directory: string, texts: Texts): void {
  for (const [name, text] of Object.entries(texts)) {
    if (escapes(name)) throw new SetupError(`Cannot write to ${directory}: "${name}" leads out of it`);
    const path = `${directory}/${name.replace(/\/$/, "/.keep")}`;
    files.write(path, text, PRIVATE);
    if (name.endsWith("/")) files.remove(path);
  }
}

/** Like `packDirectory`, for what is in memory. */
export function packTexts(host: Host, texts: Texts, to: Destination) {
  return withScratch(host, "texts", async (scratch) => {
    writeTexts(host.files, scratch, texts);
    await packDirectory(host, scratch, host.files.list(scratch), to);
  });
}

export interface Limits {
  /** Of all members together, once unpacked. */
  readonly mostBytes: number;
  /** For an archive whose members are read into memory. */
  readonly mostBytesEach?: number;
  readonly mostMembers: number;
}

export interface Member {
  readonly name: string;
  /** As `ls -l` shows it: `-` for a file and `d` for a directory. */
  readonly type: string;
  readonly size: number;
}

/**
 * Checks an archive from anywhere, compressed or not, and lends `read` a private directory with its contents. It holds
 * only files and directories, all root's. To keep any, rename or copy them out.
 */
export function withUnpacked<T>(host: Host, path: string, limits: Limits, read: (directory: string) => Promise<T>) {
  return withScratch(host, "unpacking", async (scratch) => {
    const info = host.files.stat(path);
    if (info?.kind !== "file") throw new SetupError(`Cannot read ${path}: there is no such file`);
    if (info.size === 0) throw new SetupError(`Refusing ${path}: it is empty`);
    if (info.size > limits.mostBytes + limits.mostMembers * MEMBER_OVERHEAD) throw tooLarge(path, limits);
    // A copy cannot change between the check and the unpacking.
    const [copy, directory] = [`${scratch}/archive`, `${scratch}/contents`];
    host.files.copy(path, copy, PRIVATE);
    checkMembers(path, await listMembers(host, path, copy), limits);

    const flags = ["--extract", "--no-same-owner", "--no-same-permissions", `--file=${copy}`];
    await runTo(`unpack ${path}`, host, ["install", "--directory", directory]);
    await runTo(`unpack ${path}`, host, ["tar", ...flags, `--directory=${directory}`], SLOW);
    host.files.remove(copy);
    return read(directory);
  });
}

/** Headers and padding, with room for the ten kilobytes that even the smallest archive takes. */
const MEMBER_OVERHEAD = 10_240;

async function listMembers(host: Host, path: string, copy: string): Promise<Member[]> {
  const flags = ["--list", "--verbose", "--absolute-names", "--numeric-owner", "--quoting-style=c", `--file=${copy}`];
  const listing = await runTo(`read ${path}`, host, ["tar", ...flags], SLOW);
  return (listing.match(/.+/g) ?? []).map((line) => {
    const [, type = "?", size, name = line] = /^(.)\S+ +\S+ +([\d,]+) [^"]+"((?:[^"\\]|\\.)*)"/.exec(line) ?? [];
    return { name, type, size: Number(size) };
  });
}

export function checkMembers(path: string, members: readonly Member[], limits: Limits): void {
  const refusal = (reason: string) => new SetupError(`Refusing ${path}: ${reason}`);
  if (members.length > limits.mostMembers) throw refusal(`it has more than ${limits.mostMembers} members`);
  for (const { name, type, size } of members) {
    if (escapes(name)) throw refusal(`"${name.slice(0, 100)}" leads out of it`);
    if (type !== "-" && type !== "d") throw refusal(`"${name.slice(0, 100)}" is a link or a special file`);
    if (size > (limits.mostBytesEach ?? Infinity))
      throw refusal(`"${name.slice(0, 100)}" holds more than ${limits.mostBytesEach} bytes`);
  }
  if (members.reduce((total, { size }) => total + size, 0) > limits.mostBytes) throw tooLarge(path, limits);
}

const escapes = (name: string) => name.startsWith("/") || name.split("/").includes("..");

const tooLarge = (path: string, { mostBytes }: Limits) =>
  new SetupError(`Refusing ${path}: it holds more than ${mostBytes} bytes`);
