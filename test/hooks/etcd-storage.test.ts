import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { etcd } from "../../src/charms/etcd/charm.ts";
import { localHost } from "../../src/machine/local-host.ts";
import { filesystemOn } from "../../src/machine/volume.ts";
import { ETCD_CONFIG, ETCD_DATA } from "../../src/partners/etcd-config.ts";
import { extrasOf } from "../../src/partners/host-extras.ts";
import { readYaml } from "../../src/partners/reading.ts";
import { on } from "../../src/testing/index.ts";
import { addEtcdTools, databaseOf, plugVolume } from "../support/world/etcd-tools.ts";
import { Stage } from "./stage.ts";

const ACTIVE = "active: Healthy with 1 known peer";
const ON_VOLUME = "/media/etcd/data/member/wal/0.wal";
const storage = { "data/0": "/dev/vdb" };

describe("a volume", () => {
  const stage = new Stage();
  let unit;
  let disk;
  let volume;
  let wal;
  beforeAll(async () => {
    unit = await stage.etcd();
    ({ disk } = addEtcdTools(unit.host, stage.daemons));
    volume = plugVolume(unit.host, {});
    wal = disk.read(ETCD_DATA);
    disk.write("/etc/fstab", "LABEL=root / ext4 defaults 0 1\n/dev/vdb /media/etcd ext4 defaults 0 0");
  });

  const attach = () => unit.fire(on.storageAttached("data/0"), { storage });
  const detach = (changes = {}) => unit.fire(on.storageDetaching("data/0"), changes);
  const dataDir = () => readYaml(unit.host, ETCD_CONFIG)["data-dir"];
  const formats = ({ commands }) => commands.filter((command) => `${command}`.startsWith("mkfs")).length;

  test("that has no device yet is waited for, while the member goes on serving", async () => {
    const hook = await unit.fire(on.updateStatus(), { storage: { "data/0": "" } });
    expect([unit.status, hook.restarts]).toEqual(["waiting: Waiting for Juju to attach storage data/0", []]);
    expect(unit.relation("db").localUnitData.connection_string).toBe("https://10.0.0.1:2379");
  });

  test("that holds something else is left alone, and so is the member", async () => {
    volume.tags = { TYPE: "crypto_LUKS", UUID: "theirs" };
    const hook = await attach();
    expect(unit.status).toMatch(/^blocked: \/dev\/vdb holds crypto_LUKS/);
    expect([formats(hook), hook.restarts]).toEqual([0, []]);
  });

  test("that is blank is formatted, and mounted by UUID; the data stays put while it would not fit", async () => {
    volume.tags = undefined;
    extrasOf(unit.host).freeBytes = 1;
    const hook = await attach();
    expect([formats(hook), hook.restarts]).toEqual([1, []]);
    expect(unit.status).toMatch(/^blocked: \/media\/etcd\/data lacks room/);
    expect(disk.read("/etc/fstab")).toMatch(/^LABEL=root .*\nUUID=fresh \/media\/etcd ext4 defaults,nofail.*\n$/);
    extrasOf(unit.host).freeBytes = 2 ** 30;
  });

  test("gets the data, even if the hook is killed at each step of the move", async () => {
    let kills = 0;
    for (; dataDir() !== "/media/etcd/data"; kills++) {
      let fuse;
      const stop = unit.host.onEffect((effect) => {
        if (JSON.stringify(effect).includes('"disable"')) fuse ??= kills;
        if (fuse !== undefined && fuse-- === 0) unit.host.kill();
      });
      await expect(unit.fire()).rejects.toThrow();
      stop();
      stage.daemons.etcd.clusters[0].locks.clear();
      expect(disk.read(`${dataDir()}/member/wal/0.wal`)).toBe(wal);
    }
    await unit.fire();
    expect([kills > 5, unit.status, disk.read(ON_VOLUME)]).toEqual([true, ACTIVE, wal]);
  });

  test("that has the data and is not back after a boot is waited for, and no empty member starts", async () => {
    disk.rename("/media/etcd/data", "/media/away");
    const hook = await unit.fire(on.start(), { storage: { "data/0": "" } });
    expect([unit.status, dataDir(), hook.restarts]).toEqual([
      "waiting: Waiting for Juju to attach storage data/0",
      "/media/etcd/data",
      [],
    ]);
    disk.rename("/media/away", "/media/etcd/data");
    await unit.fire(on.updateStatus(), { storage });
    expect(unit.status).toBe(ACTIVE);
  });

  test("is not given up while the data cannot leave it", async () => {
    extrasOf(unit.host).freeBytes = 1;
    await expect(detach()).rejects.toThrow("The volume is still in use");
    extrasOf(unit.host).freeBytes = 2 ** 30;
  });

  test("gives the data back as it is detached, and takes it again without being formatted", async () => {
    await detach();
    expect([unit.status, dataDir(), disk.read(ETCD_DATA)]).toEqual([ACTIVE, "/var/snap/etcd/current", wal]);
    expect([disk.read("/etc/fstab"), volume.files[ON_VOLUME]]).toEqual(["LABEL=root / ext4 defaults 0 1\n", undefined]);

    expect(formats(await attach())).toBe(0);
    expect([unit.status, disk.read(ON_VOLUME), disk.stat(ETCD_DATA)]).toEqual([ACTIVE, wal, undefined]);
  });

  test("is given up while goal-state fails, with the data on both the root disk and the volume", async () => {
    await detach({ toolErrors: { "goal-state": 'saas application "cos" not found' } });
    const setAside = Object.entries(volume.files).filter(([path]) => path.includes("/set-aside/"));
    expect([disk.read(ETCD_DATA), setAside.at(-1)[1], unit.status]).toEqual([
      wal,
      wal,
      expect.stringMatching(/^waiting: Juju cannot say/),
    ]);
    await unit.fire(on.storageAttached("data/0"), { storage, toolErrors: {} });
  });

  test("keeps the data of a unit that is removed, and a new deployment starts from its keys", async () => {
    disk.write("/media/etcd/data/member/snap/db", databaseOf({ k: "kept" }));
    await detach({ dying: true });
    expect(volume.files[ON_VOLUME]).toBe(wal);

    const heir = stage.unit(etcd, "etcd/1", { leader: true, relations: [{ endpoint: "cluster" }], storage });
    plugVolume(addEtcdTools(heir.host, stage.daemons), volume);
    await stage.certify(heir);
    await heir.fire();
    expect([heir.status, stage.daemons.etcd.clusters.at(-1).keys]).toEqual([ACTIVE, { k: "kept" }]);
    expect(Object.values(heir.host.disk.snapshot("/media/etcd/set-aside"))).toContain(wal);
  });
});

describe.skipIf(spawnSync("mkfs.ext4", ["-V"]).error)("with the real blkid, an image", () => {
  let folder;
  beforeAll(() => {
    folder = mkdtempSync(`${tmpdir()}/volume-`);
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  function image(head = Buffer.alloc(0), ...format) {
    const path = `${folder}/image`;
    writeFileSync(path, head, { mode: 0o600 });
    truncateSync(path, 8 * 2 ** 20);
    if (format.length > 0) execFileSync(format[0], [...format.slice(1), path], { stdio: "pipe" });
    return path;
  }

  test("of zeros is blank", async () => expect(await filesystemOn(localHost, image())).toBeUndefined());

  test("that was formatted shows its UUID", async () => {
    const uuid = "99042187-0a69-4b8d-9ce3-e35ac756b1c4";
    expect(await filesystemOn(localHost, image(undefined, "mkfs.ext4", "-q", "-U", uuid))).toEqual({
      type: "ext4",
      uuid,
    });
  });

  test.each([
    ["of swap", () => image(undefined, "mkswap"), "holds swap"],
    [
      "with a partition table",
      () => image(Buffer.concat([Buffer.alloc(510), Buffer.from([0x55, 0xaa])])),
      "holds a partition table",
    ],
    ["of unknown bytes", () => image(Buffer.from("precious")), "holds data of no known format"],
    ["that is not there", () => `${folder}/missing`, "Cannot read"],
  ])("%s is refused", (_, path, reason) => expect(filesystemOn(localHost, path())).rejects.toThrow(reason));
});
