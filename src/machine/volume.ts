/** A block device, as Juju's storage gives one. */

import { runTo, SetupError } from "./command.ts";
import { SLOW } from "./disk.ts";
import { readFstab, setFstabEntry } from "./fstab.ts";
import type { Host } from "./host.ts";
import { oneLine } from "./messages.ts";
import { reloadUnits } from "./systemd.ts";

const FILESYSTEMS = ["ext4", "xfs", "btrfs"];
/** Nearly every format has a header within this many bytes. */
const HEADER_BYTES = 4 * 2 ** 20;
const NOTHING_FOUND = 2;

interface Filesystem {
  readonly uuid: string;
  readonly type: string;
}

export interface Mount {
  readonly path: string;
  /** The systemd unit that waits for it at boot. */
  readonly unit: string;
  beforeFormatting(): Promise<void>;
  beforeFirstMount(): Promise<void>;
}

/** Mounts it now and at every boot. It is formatted only if it is blank. */
export async function mountDevice(
  host: Host,
  device: string,
  { path, unit, beforeFormatting, beforeFirstMount }: Mount,
) {
  const mounted = await mountedUuid(host, path);
  if (!(await filesystemOn(host, device))) {
    await beforeFormatting();
    await runTo(`format ${device}`, host, ["mkfs.ext4", "-q", device], SLOW);
  }
  const { uuid, type } = (await filesystemOn(host, device)) ?? {};
  if (!uuid) throw new SetupError(`${device} has no filesystem after formatting`);
  if (mounted !== undefined && mounted !== uuid)
    throw new SetupError(`Another volume is mounted on ${path}: unmount it`);

  // By UUID, since device names change between boots. A missing volume must not stop the boot.
  const entry = `UUID=${uuid} ${path} ${type} defaults,nofail,x-systemd.before=${unit} 0 2`;
  if (!readFstab(host.files).includes(entry)) {
    await beforeFirstMount();
    setFstabEntry(host.files, path, entry);
    await reloadUnits(host);
  }
  if (mounted === undefined) {
    host.files.makeDirectory(path);
    await runTo(`mount ${device}`, host, ["mount", device, path]);
  }
}

/** The filesystem on a device, or undefined if it is blank. mkfs asks no questions without a terminal, so this does. */
export async function filesystemOn(host: Host, device: string): Promise<Filesystem | undefined> {
  const { code, stdout, stderr } = await host.run("blkid", ["--probe", "--output", "export", device]);
  const tag = (name: string) => new RegExp(`^${name}=(.+)$`, "m").exec(stdout)?.[1];
  const [type, uuid] = [tag("TYPE"), tag("UUID")];
  if (type && uuid && FILESYSTEMS.includes(type)) return { type, uuid };

  const refuse = (what: string) =>
    new SetupError(`${device} holds ${what}. To discard that, run mkfs.ext4 on it yourself`);
  if (code === 0) throw refuse(type ?? "a partition table");
  if (code !== NOTHING_FOUND)
    throw new SetupError(`Cannot probe ${device}: ${oneLine(stderr) || `blkid exited with ${code}`}`);
  // blkid says the same of a device that it cannot read, and of a format that it does not know.
  const blank = await host.run("cmp", [`--bytes=${HEADER_BYTES}`, device, "/dev/zero"]);
  if (blank.code === 1) throw refuse("data of no known format");
  if (blank.code !== 0) throw new SetupError(`Cannot read ${device}: ${oneLine(blank.stderr)}`);
  return undefined;
}

export async function mountedUuid(host: Host, path: string): Promise<string | undefined> {
  const { code, stdout } = await host.run("findmnt", ["--noheadings", "--output=UUID", `--mountpoint=${path}`]);
  return code === 0 ? stdout.trim() : undefined;
}

export async function unmountDevice(host: Host, path: string): Promise<void> {
  setFstabEntry(host.files, path, undefined);
  if ((await mountedUuid(host, path)) !== undefined) await runTo("unmount the volume", host, ["umount", path]);
}
