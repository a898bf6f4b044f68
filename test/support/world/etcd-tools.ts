import { gunzipSync } from "node:zlib";
import { ETCD_CONFIG } from "../../../src/partners/etcd-config.ts";
import { ETCDUTL, installedVersion, seriesOf } from "../../../src/partners/etcd-series.ts";
import { extrasOf } from "../../../src/partners/host-extras.ts";
import { readYaml } from "../../../src/partners/reading.ts";
import { addArchiveTools, toBytes } from "./archives.ts";

/** A database is JSON here. */
export const databaseOf = (keys, objects = new Map()) =>
  JSON.stringify({ revision: Object.keys(keys).length + objects.size, keys, objects: [...objects] });

/** Gives a fake machine etcdctl and etcdutl, and the commands that move etcd's data about. */
export function addEtcdTools(host, { network, etcd }) {
  const { disk } = addArchiveTools(host);
  extrasOf(host).freeBytes = 2 ** 32;
  host.onCommand("df", () => `Avail\n${extrasOf(host).freeBytes}\n`);
  host.onCommand("du", (args) => `${args.includes("--bytes") ? 2 ** 20 : "4.0K"}\t${args.at(-1)}\n`);
  host.onCommand("cp", ([, from, to]) => void disk.copyTree(from, to));
  host.onCommand("grep", (args) => {
    const patterns = args.flatMap((arg) => flagIn([arg], "regexp") ?? []);
    return { code: patterns.some((pattern) => disk.read(args.at(-1))?.includes(pattern)) ? 0 : 1 };
  });
  host.onCommand("sync", () => "");
  host.onCommand("gzip", (args) => void gunzipSync(toBytes(disk.read(args.at(-1)))));
  host.onCommand("systemd-run", (args) => {
    const member = `${args.find((arg) => arg.startsWith("--data-dir=")).split("=")[1]}/member`;
    const { cluster } = JSON.parse(disk.read(`${member}/wal/0.wal`));
    disk.write(`${member}/snap/db`, JSON.stringify({ revision: 7, keys: {}, replayed: cluster }));
    host.systemd.install("etcd-replay", "/lib/systemd/system/etcd-replay.service");
  });
  host.onCommand("etcd.etcdctl", (args) => {
    const [noun, verb, file] = wordsOf(args);
    const version = installedVersion(host);
    const member = () => {
      const port = Number(new URL(readYaml(host, ETCD_CONFIG)["advertise-client-urls"]).port);
      return network.dial(host, { address: "127.0.0.1", port });
    };
    const isRemoved = seriesOf(version) >= 6 && (noun === "backup" || (noun === "snapshot" && verb !== "save"));
    if (isRemoved) return { code: 1, stderr: "Error: unknown flag\n" };
    if (noun === "version") return `etcdctl version: ${version}\nAPI version: 3.${seriesOf(version)}\n`;
    if (noun === "backup") return void disk.write(`${flagIn(args, "backup-dir")}/member/snap/db`, databaseOf({}));
    const [, copy] = /^unix:\/\/(.*)\/client:0$/.exec(flagIn(args, "endpoints") ?? "") ?? [];
    if (copy) return rangeIn(JSON.parse(disk.read(`${copy}/member/wal/0.wal`)).keys, verb);
    if (noun === "get" && !member()) return { code: 1, stderr: "Error: context deadline exceeded\n" };
    if (noun === "endpoint") return JSON.stringify([{ Status: { header: { revision: 7 } } }]);
    if (noun === "defrag") member().cluster.size = 2 ** 20;
    if (noun === "alarm" && verb === "disarm") member().cluster.alarms = [];
    if (noun !== "snapshot") return `${args.filter((arg) => !/^--(endpoints|cacert|cert|key)=/.test(arg)).join(" ")}\n`;
    return verb === "save"
      ? void disk.write(file, databaseOf(member().cluster.keys, member().cluster.objects))
      : readSnapshot(host, args);
  });
  host.onCommand("etcd.etcdutl", (args) => {
    if (!disk.stat(ETCDUTL)) throw new Error("This snap has no etcdutl");
    if (args[0] === "snapshot") return readSnapshot(host, args);
    const ids = JSON.parse(disk.read(`${flagIn(args, "data-dir")}/member/wal/0.wal`));
    const cluster = etcd.clusters.find(({ id }) => id === ids.cluster);
    const isClean = cluster.locks.size === 0 && cluster.members.get(ids.member).v2Cut === cluster.v2Requests;
    return isClean ? "No custom content found\n" : { code: 1, stderr: "Error: detected custom v2 content\n" };
  });
  return host;
}

const wordsOf = (args) => args.filter((arg) => !arg.startsWith("-"));
const flagIn = (args, name) => args.find((arg) => arg.startsWith(`--${name}=`))?.split("=")[1];

function rangeIn(keys, prefix) {
  const found = Object.entries(keys).filter(([key]) => key.startsWith(prefix));
  return JSON.stringify({ kvs: found.map(([key, value]) => ({ key: btoa(key), value: btoa(value) })) });
}

/** `snapshot status` and `snapshot restore`. */
function readSnapshot(host, args) {
  const [, verb, file] = wordsOf(args);
  const canBump = installedVersion(host) !== "3.4.23";
  if (args.includes("--help")) return `--skip-hash-check ${canBump ? "--bump-revision" : ""}`;
  const database = host.disk.read(file);
  if (!database.startsWith("{")) return { code: 1, stderr: "Error: invalid database\n" };
  return verb === "status" ? database : void host.disk.write(`${flagIn(args, "data-dir")}/member/wal/0.wal`, database);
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
