import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BACKUP_SCRIPT } from "../../src/charms/etcd/backups/schedule.ts";
import { on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const TIMER = "etcd-backup.timer";
const HOUR_MS = 3_600_000;

describe("the timer", () => {
  let unit;
  beforeAll(async () => {
    unit = await new Stage().etcd();
  });
  const configure = (config) => unit.fire(on.configChanged(), { config });
  const calendar = () => /OnCalendar=(.*)/.exec(unit.host.disk.read(`/etc/systemd/system/${TIMER}`))[1];

  test.each([
    [{ backup_interval: "15m" }, "*:09/15:16 UTC"],
    [{ backup_interval: "1h" }, "00/1:37:04 UTC"],
    [{ backup_interval: "1d" }, "14:49:58 UTC"],
    [{}, "03/6:42:29 UTC"],
  ])("for %j fires at %s, and restarts nothing", async (config, expected) => {
    expect([(await configure(config)).restarts, calendar()]).toEqual([[], expected]);
    expect([unit.host.systemd.isActive(TIMER), unit.host.systemd.isEnabled(TIMER)]).toEqual([true, true]);
  });

  test.each([
    [{ backup_interval: "7h" }, "hours that divide a day"],
    [{ backup_interval: "30s" }, "minutes that divide an hour"],
    [{ backup_keep: 0 }, "set backup_interval=0"],
    [{ backup_directory: "backups" }, "not an absolute path"],
    [{ backup_directory: "/var/snap/etcd/current/member" }, "among etcd's own data"],
  ])("stays as it was for %j", async (config, reason) => {
    expect((await configure(config)).writes.filter((path) => path.includes("backup"))).toEqual([]);
    expect(unit.status).toMatch(new RegExp(`^blocked: .*${reason}`));
  });

  test("shows a snapshot that failed or is overdue, until one succeeds", async () => {
    const { host } = unit;
    host.disk.write("/var/lib/charm-state/etcd-0/backups/outcome.v1", "failed /mnt has less than 1024 MiB free\n");
    await configure({});
    expect(unit.status).toMatch(/^blocked: The scheduled snapshot failed: \/mnt has less than 1024 MiB free/);
    host.clock.advance(6 * HOUR_MS);
    await configure({});
    expect(unit.status).toMatch(/^active/);

    host.systemd.stop(TIMER);
    host.clock.advance(7 * HOUR_MS);
    await configure({});
    expect(unit.status).toMatch(/^blocked: The scheduled snapshot is overdue/);
  });

  test("tells clients of each snapshot and failure, and of nothing else", async () => {
    const { host } = unit;
    const published = async () => {
      await configure({});
      return JSON.parse(unit.relation("db").localUnitData["backup.v1"]);
    };
    await host.run("systemctl", ["start", "etcd-backup.service"]);
    const taken = { last: host.clock.now().toISOString().replace(/\.\d+/, ".000"), problem: null, isScheduled: true };
    expect(await published()).toEqual(taken);
    host.clock.advance(HOUR_MS);
    expect(await published()).toEqual(taken);

    host.disk.write("/var/lib/charm-state/etcd-0/backups/outcome.v1", "failed /mnt is full\n");
    expect(await published()).toEqual({ ...taken, problem: expect.stringContaining("failed: /mnt is full") });
    await configure({ backup_interval: "0" });
    expect(JSON.parse(unit.relation("db").localUnitData["backup.v1"])).toEqual({ ...taken, isScheduled: false });
  });

  test.each(["", "0"])("goes, and the status with it, for an interval of %j", async (backup_interval) => {
    await configure({});
    await configure({ backup_interval });
    expect([unit.status.split(":")[0], unit.host.systemd.isEnabled(TIMER)]).toEqual(["active", false]);
    expect(unit.host.disk.list("/etc/systemd/system").filter((name) => name.includes("backup"))).toEqual([]);
  });
});

describe("the script, in a real shell", () => {
  const root = fs.mkdtempSync(`${tmpdir()}/backups-`);
  afterAll(() => fs.rmSync(root, { recursive: true }));
  const FOREIGN = "etcd0-2020-01-01-00.00.00.tar.gz";
  const programs = {
    backup: BACKUP_SCRIPT,
    date: "#!/bin/sh\necho $STAMP",
    df: "#!/bin/sh\necho Avail; echo $FREE",
    etcdctl: `#!/bin/sh
      case "$1 $2" in "get health") ;; "snapshot save") echo keys >"$3" ;; *) exit 1 ;; esac`,
    etcdutl: `#!/bin/sh
      [ "$2" = "$FAILING" ] && { echo "Error: expected sha256" >&2; exit 1; }
      echo '{"revision":'$REVISION',"totalKey":1}'`,
  };
  beforeAll(() => {
    for (const folder of ["bin", "state", "out"]) fs.mkdirSync(`${root}/${folder}`);
    for (const [name, text] of Object.entries(programs)) fs.writeFileSync(`${root}/bin/${name}`, text, { mode: 0o755 });
    for (const name of ["db", `out/${FOREIGN}`]) fs.writeFileSync(`${root}/${name}`, "");
  });

  function run(changes) {
    const env = { PATH: `${root}/bin:${process.env.PATH}`, FREE: `${2 ** 31}`, REVISION: "7", STAMP: "9", ...changes };
    const args = [
      `${root}/state`,
      `${root}/out`,
      "2",
      "etcd0",
      `${root}/db`,
      `${root}/workspace`,
      "etcdutl",
      "etcdctl",
    ];
    const { status } = spawnSync("backup", args, { env });
    expect(fs.existsSync(`${root}/workspace`)).toBe(false);
    return [status, fs.readFileSync(`${root}/state/outcome.v1`, "utf8").trim(), fs.readdirSync(`${root}/out`).sort()];
  }
  const KEPT = ["etcd0-1.tar.gz", FOREIGN, "etcd0-3.tar.gz"];

  test("keeps the last that it wrote, whatever the clock says, and other files", () => {
    for (const STAMP of ["2", "3"]) run({ STAMP });
    expect(run({ STAMP: "1" })).toEqual([0, "ok", KEPT]);
    const archive = `${root}/out/etcd0-1.tar.gz`;
    expect(fs.statSync(archive).mode & 0o777).toBe(0o600);
    expect(spawnSync("tar", ["-xOf", archive, "./db"], { encoding: "utf8" }).stdout).toBe("keys\n");
  });

  test.each([
    [{ FAILING: "restore" }, 1, "failed cannot verify the snapshot: Error: expected sha256"],
    [{ FREE: "1000" }, 1, `failed ${root}/workspace has less than 1024 MiB free`],
    [{ REVISION: "0" }, 0, "ok"],
  ])("adds and deletes nothing with %j", (changes, status, outcome) => {
    expect(run(changes)).toEqual([status, outcome, KEPT]);
  });
});
