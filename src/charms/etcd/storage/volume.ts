/** The block device of the `data` storage. */

import { blocked, converge, maintenance, waiting } from "../../../juju/index.ts";
import { isSetback } from "../../../juju/status.ts";
import { runTo } from "../../../machine/command.ts";
import { readFstab, setFstabEntry } from "../../../machine/fstab.ts";
import type { Host } from "../../../machine/host.ts";
import { oneLine } from "../../../machine/messages.ts";
import { haveSnapd } from "../../../machine/snaps.ts";
import { reloadUnits } from "../../../machine/systemd.ts";
import { underLock } from "../adopt/v2-api.ts";
import { leaveCluster } from "../cluster/leaving.ts";
import { quorumHolds } from "../cluster/quorum.ts";
import { checkSeat, describeSeat } from "../cluster/seat.ts";
import { type Config, readConfig } from "../daemon/config.ts";
import { findData, hasData, moveData, SLOW } from "../daemon/data.ts";
import { memberOn, runEtcd } from "../daemon/unit.ts";
import type { Etcd } from "../declarations.ts";
import { DEFAULT_DATA, MOUNT_POINT, UNIT, VOLUME_DATA } from "../paths.ts";
import { installEtcd } from "../upgrade/install.ts";

export const DETACHING = "data-storage-detaching";

const FILESYSTEMS = ["ext4", "xfs", "btrfs"];
/** Nearly every format has a header within this many bytes. */
const HEADER_BYTES = 4 * 2 ** 20;
const NOTHING_FOUND = 2;

interface Filesystem {
  readonly uuid: string;
  readonly type: string;
}

/** Resolves to the data directory on the volume, or undefined if the unit has none. */
export async function mountVolume(context: Etcd): Promise<string | undefined> {
  const { host, model, event, need } = context;
  // Juju lists a volume until that hook is over.
  if (event.name === DETACHING) return undefined;
  const isMounted = await converge(context, { on: ["volume", event.storageId] }, async () => {
    // It may hold the data, so this is not the same as having none.
    const [pending] = await model.pendingStorage("data");
    if (pending) throw waiting(`Waiting for Juju to attach storage ${pending}`);
    const [volume] = await model.storage("data");
    if (!volume) return "no";
    await need(installEtcd);
    await mount(host, volume.location, () => model.unit.setStatus(maintenance(`Formatting ${volume.location}`)));
    return "yes";
  });
  return isMounted === "yes" ? VOLUME_DATA : undefined;
}

async function mount(host: Host, device: string, announceFormatting: () => Promise<void>): Promise<void> {
  const mounted = await mountedUuid(host);
  if (mounted === undefined && hasData(host, VOLUME_DATA)) {
    throw blocked(`Mounting ${device} would hide the data in ${VOLUME_DATA}: detach the storage`);
  }
  if (!(await probe(host, device))) {
    await announceFormatting();
    await runTo(`format ${device}`, host, ["mkfs.ext4", "-q", device], SLOW);
  }
  const { uuid, type } = (await probe(host, device)) ?? {};
  if (!uuid) throw blocked(`${device} has no filesystem after formatting`);
  if (mounted !== undefined && mounted !== uuid)
    throw blocked(`Another volume is mounted on ${MOUNT_POINT}: unmount it`);

  // By UUID, since device names change between boots. A missing volume must not stop the boot.
  const entry = `UUID=${uuid} ${MOUNT_POINT} ${type} defaults,nofail,x-systemd.before=${UNIT} 0 2`;
  if (!readFstab(host.files).includes(entry)) {
    await haveSnapd("let etcd use the volume", host, ["connect", "etcd:removable-media"]);
    setFstabEntry(host.files, MOUNT_POINT, entry);
    await reloadUnits(host);
  }
  if (mounted === undefined) {
    await runTo(`make ${MOUNT_POINT}`, host, ["install", "--directory", MOUNT_POINT]);
    await runTo(`mount ${device}`, host, ["mount", device, MOUNT_POINT]);
  }
}

/** The filesystem on a device, or undefined if it is blank. mkfs asks no questions without a terminal, so this does. */
export async function probe(host: Host, device: string): Promise<Filesystem | undefined> {
  const { code, stdout, stderr } = await host.run("blkid", ["--probe", "--output", "export", device]);
  const tag = (name: string) => new RegExp(`^${name}=(.+)$`, "m").exec(stdout)?.[1];
  const [type, uuid] = [tag("TYPE"), tag("UUID")];
  if (type && uuid && FILESYSTEMS.includes(type)) return { type, uuid };

  const refuse = (what: string) => blocked(`${device} holds ${what}. To discard that, run mkfs.ext4 on it yourself`);
  if (code === 0) throw refuse(type ?? "a partition table");
  if (code !== NOTHING_FOUND)
    throw blocked(`Cannot probe ${device}: ${oneLine(stderr) || `blkid exited with ${code}`}`);
  // blkid says the same of a device that it cannot read, and of a format that it does not know.
  const blank = await host.run("cmp", [`--bytes=${HEADER_BYTES}`, device, "/dev/zero"]);
  if (blank.code === 1) throw refuse("data of no known format");
  if (blank.code !== 0) throw blocked(`Cannot read ${device}: ${oneLine(blank.stderr)}`);
  return undefined;
}

async function mountedUuid(host: Host): Promise<string | undefined> {
  const { code, stdout } = await host.run("findmnt", ["--noheadings", "--output=UUID", `--mountpoint=${MOUNT_POINT}`]);
  return code === 0 ? stdout.trim() : undefined;
}

async function unmountVolume(host: Host): Promise<void> {
  setFstabEntry(host.files, MOUNT_POINT, undefined);
  if ((await mountedUuid(host)) !== undefined) await runTo("unmount the volume", host, ["umount", MOUNT_POINT]);
}

/** A unit that stays takes its data off the volume. One that is being removed leaves it there, for a later deployment. */
export async function releaseVolume(context: Etcd): Promise<void> {
  const { host, model } = context;
  const config = readConfig(host);
  try {
    if (config && findData(host, config) === VOLUME_DATA) {
      // If Juju cannot say, the data is moved, which leaves a copy set aside on the volume.
      if ((await model.goalStateIfKnown())?.isDying) await leaveCluster(context);
      else await moveOff(context, config);
    }
    await unmountVolume(host);
  } catch (error) {
    if (!isSetback(error)) throw error;
    // Failing is the only way to keep Juju from taking the volume. It retries the hook by itself.
    throw new Error(`The volume is still in use. ${error.message}`);
  }
}

/** A hook that fails publishes nothing, so it cannot queue for a turn. */
async function moveOff(context: Etcd, config: Config): Promise<void> {
  const seat = await describeSeat(context, config.token, DEFAULT_DATA);
  checkSeat(context, seat);
  const member = memberOn(context.host, config, seat.identity);
  await underLock(context, member, async () => {
    if (await member.api.hasQuorum()) await quorumHolds(context);
    await moveData(context, VOLUME_DATA, seat);
    await runEtcd(context.host, seat);
  });
}
