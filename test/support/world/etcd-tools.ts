import { addArchiveTools } from "./archives.ts";
import { ETCD_CONFIG } from "./etcd.ts";
import { readYaml } from "./reading.ts";

/** A database is JSON here. */
export const databaseOf = (keys) => JSON.stringify({ revision: Object.keys(keys).length, keys });

/** Gives a fake machine etcdctl, and the commands that move etcd's data about. */
export function addEtcdTools(host, { network }) {
  const { disk } = addArchiveTools(host);
  host.freeBytes = 2 ** 30;
  host.onCommand("df", () => `Avail\n${host.freeBytes}\n`);
  host.onCommand("du", (args) => `${args.includes("--bytes") ? 2 ** 20 : "4.0K"}\t${args.at(-1)}\n`);
  host.onCommand("cp", ([, from, to]) => void disk.copyTree(from, to));
  host.onCommand("sync", () => "");
  host.onCommand("systemd-run", (args) => {
    const member = `${args.find((arg) => arg.startsWith("--data-dir=")).split("=")[1]}/member`;
    const { cluster } = JSON.parse(disk.read(`${member}/wal/0.wal`));
    disk.write(`${member}/snap/db`, JSON.stringify({ revision: 7, keys: {}, replayed: cluster }));
    host.systemd.install("etcd-replay", "/lib/systemd/system/etcd-replay.service");
  });
  host.onCommand("etcd.etcdctl", (args) => {
    const flag = (name) => args.find((arg) => arg.startsWith(`--${name}=`))?.split("=")[1];
    const [noun, verb, file] = args.filter((arg) => !arg.startsWith("-"));
    const member = () => {
      const port = Number(new URL(readYaml(host, ETCD_CONFIG)["advertise-client-urls"]).port);
      return network.dial(host, { address: "127.0.0.1", port });
    };
    if (noun === "version") return "etcdctl version: 3.4.23\nAPI version: 3.4\n";
    if (noun === "backup") return void disk.write(`${flag("backup-dir")}/member/snap/db`, databaseOf({}));
    if (noun === "endpoint") return JSON.stringify([{ Status: { header: { revision: 7 } } }]);
    if (noun === "alarm" && verb === "disarm") member().cluster.alarms = [];
    if (noun !== "snapshot") return `${args.filter((arg) => !/^--(endpoints|cacert|cert|key)=/.test(arg)).join(" ")}\n`;
    if (args.includes("--help")) return host.restoreFlags ?? "--skip-hash-check";
    if (verb === "save") return void disk.write(file, databaseOf(member().cluster.keys));
    if (!disk.read(file).startsWith("{")) return { code: 1, stderr: "Error: invalid database\n" };
    return verb === "status"
      ? disk.read(file)
      : void disk.write(`${flag("data-dir")}/member/wal/0.wal`, disk.read(file));
  });
  return host;
}

const MOUNT_POINT = "/media/etcd";

/** Plugs in a block device: `tags` are what blkid finds, and `files` are on its filesystem while that is not mounted. */
export function plugVolume(host, volume) {
  const { disk } = host;
  let isMounted = false;
  const tags = () => Object.entries(volume.tags ?? {}).map(([name, value]) => `${name}=${value}\n`);
  host.onCommand("blkid", () => (volume.tags ? tags().join("") : { code: 2 }));
  host.onCommand("cmp", () => ({ code: volume.isDirty ? 1 : 0 }));
  host.onCommand("mkfs.ext4", () => void Object.assign(volume, { tags: { TYPE: "ext4", UUID: "fresh" }, files: {} }));
  host.onCommand("findmnt", () => (isMounted ? `${volume.tags.UUID}\n` : { code: 1 }));
  host.onCommand("mount", () => {
    isMounted = true;
    for (const [path, text] of Object.entries(volume.files)) disk.write(path, text);
  });
  host.onCommand("umount", () => {
    isMounted = false;
    volume.files = disk.snapshot(MOUNT_POINT);
    disk.remove(MOUNT_POINT);
  });
  return volume;
}
