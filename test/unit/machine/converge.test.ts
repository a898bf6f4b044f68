import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { installPackages } from "../../../src/machine/apt.ts";
import { ensureDaemon, retireDaemon } from "../../../src/machine/daemon.ts";
import { ensureHomeFile, PRIVATE } from "../../../src/machine/files.ts";
import { programDaemon, removeProgram } from "../../../src/machine/program.ts";
import { StoredRecord } from "../../../src/machine/record.ts";
import { installedSnap, installSnap, parseChannel, versionInStore } from "../../../src/machine/snaps.ts";
import { ensureSysctl, maskKernelParameters } from "../../../src/machine/sysctl.ts";
import { alwaysRestart, unitFile } from "../../../src/machine/systemd.ts";
import { toYaml } from "../../../src/machine/yaml.ts";
import { Killed } from "../../../src/testing/host/effects.ts";
import { FakeHost } from "../../../src/testing/host/fake-host.ts";

describe("ensureDaemon", () => {
  const UNIT = "web.service";

  /** `running` is what the daemon read as it last started. */
  function machine() {
    const host = new FakeHost();
    const web = {
      host,
      running: undefined,
      ensure: (value, more = {}) =>
        ensureDaemon(host, {
          unit: UNIT,
          files: [unitFile(UNIT, {}), alwaysRestart(UNIT), { path: "/etc/web.conf", content: value, mode: PRIVATE }],
          reads: ["/etc/web.crt"],
          settings: value,
          configure: async () => host.files.write("/etc/web.args", value, PRIVATE),
          ...more,
        }),
    };
    const start = () => {
      web.running = `${host.disk.read("/etc/web.conf")} ${host.disk.read("/etc/web.args")}`;
    };
    host.systemd.attach(UNIT, { start });
    return web;
  }

  test.each([
    ["nothing changes", () => {}, 0],
    ["the machine reboots", (host) => [host.powerOff(), host.powerOn()], 0],
    ["a file that it reads changes", (host) => host.disk.write("/etc/web.crt", "new"), 1],
    ["its file is edited", (host) => host.disk.write("/etc/web.conf", "edited", PRIVATE), 1],
    ["it is stopped", (host) => host.systemd.stop(UNIT), 1],
  ])("when %s", async (_, disturb, restarts) => {
    const web = machine();
    await web.ensure("a");
    disturb(web.host);
    web.host.takeActivity();
    expect(await web.ensure("a")).toBe(true);
    const activity = web.host.takeActivity();
    expect([activity.restarts.length, web.running]).toEqual([restarts, "a a"]);
    if (restarts === 0) expect(activity.writes.filter((path) => !path.endsWith(".proven.json"))).toEqual([]);
  });

  test.each([
    [undefined, "b"],
    ["a", "b"],
    ["a", "a"],
  ])("going from %s to b and killed at any effect, the next hook reaches %s", async (before, after) => {
    let kills = 0;
    for (; ; kills++) {
      const web = machine();
      if (before) await web.ensure(before);
      web.host.killAt(kills + 1);
      const outcome = await web.ensure("b").catch((error) => error);
      if (!(outcome instanceof Killed)) break;

      web.host.spawn();
      await web.ensure(after);
      expect([web.running, web.host.systemd.isEnabled(UNIT)]).toEqual([`${after} ${after}`, true]);
      web.host.takeActivity();
      await web.ensure(after);
      expect(web.host.takeActivity()).toMatchObject({ writes: [], restarts: [] });
    }
    expect(kills).toBeGreaterThanOrEqual(7);
  });

  test("systemd is reloaded for a changed unit file, even after a kill, and for nothing else", async () => {
    const { host, ensure } = machine();
    const reloads = () => host.takeActivity().commands.filter((argv) => argv.includes("daemon-reload")).length;
    const withNice = (Nice) => ({ files: [unitFile(UNIT, { Service: { Nice } })] });
    await ensure("a", withNice(1));
    expect(reloads()).toBe(1);
    await ensure("b", withNice(1));
    expect(reloads()).toBe(0);
    await ensure("b", withNice(2));
    expect(reloads()).toBe(1);

    await expect(ensure("b", { ...withNice(3), configure: () => Promise.reject(new Killed()) })).rejects.toThrow(
      Killed,
    );
    await ensure("b", withNice(3));
    expect(reloads()).toBe(1);
  });

  test("gives up on a daemon that is never ready, and does not restart it", async () => {
    const { host, ensure } = machine();
    const never = { isReady: async () => false };
    expect([await ensure("a", never), await ensure("a", never)]).toEqual([false, false]);
    expect(host.takeActivity().restarts).toEqual([UNIT]);
  });

  test("quotes a daemon that keeps crashing", async () => {
    const { host, ensure } = machine();
    host.systemd.attach(UNIT, {
      start() {
        throw new Error("Error: unknown flag --x\nUsage: web");
      },
    });
    await expect(ensure("a")).rejects.toThrow(/^web.service keeps stopping: Error: unknown flag --x$/);
  });

  test("brings back a daemon that was retired", async () => {
    const { host, ensure } = machine();
    const state = () => [host.systemd.isActive(UNIT), host.systemd.isEnabled(UNIT)];
    await ensure("a");
    await retireDaemon(host, UNIT);
    expect(state()).toEqual([false, false]);
    await ensure("a");
    expect(state()).toEqual([true, true]);
  });
});

test("a program runs from its own copy, and Node is copied only when it changes", async () => {
  const host = new FakeHost();
  const HOME = "/opt/charm-programs/web";
  const ensure = async (node, settings) => {
    const shipped = { "bin/node": node, "bin/node.sha256": node, "lib/web.cjs": "code" };
    for (const [path, content] of Object.entries(shipped)) host.disk.write(`/charm/${path}`, content);
    await ensureDaemon(
      host,
      programDaemon(host, "/charm", { name: "web", unit: "web.service", description: "Web", settings }),
    );
    const { writes, restarts } = host.takeActivity();
    return [writes.includes(`${HOME}/node`), restarts.length];
  };
  expect([await ensure("22", 1), await ensure("22", 1), await ensure("22", 2), await ensure("24", 2)]).toEqual([
    [true, 1],
    [false, 0],
    [false, 1],
    [true, 1],
  ]);
  expect(host.disk.read("/etc/systemd/system/web.service")).not.toContain("/charm/");
  expect(host.disk.stat(`${HOME}/settings.json`).mode).toBe(PRIVATE);
  await removeProgram(host, "web", "web.service");
  expect([host.disk.stat(HOME), host.systemd.isActive("web")]).toEqual([undefined, false]);
});

test("a unit file lets no value add a line, an argument or an expansion", () => {
  const Service = { Description: "100%\nUser=x", ExecStart: ["/bin/a", 'b "c"', "$HOME %n\n"] };
  expect(unitFile("a.service", { Service }).content).toBe(
    '[Service]\nDescription=100%% User=x\nExecStart="/bin/a" "b \\"c\\"" "$$HOME %%n\\n"\n',
  );
});

test("YAML means the same to parsers of 1.1 and 1.2", () => {
  const value = { on: "no", strings: ["y", "010", "1:30", "1e3", "null", "2026-01-01", "a: b\n"], port: 80 };
  for (const version of ["1.1", "1.2"]) expect(parse(toYaml(value), { version })).toEqual(value);
});

test.each([undefined, "{", '{"version":2,"data":"a"}', '{"version":1,"data":7}'])("the record %j is absent", (text) => {
  const { disk } = new FakeHost();
  if (text) disk.write("/record", text);
  const record = new StoredRecord(disk, "/record", 1, v.string());
  expect(record.read()).toBeUndefined();
  record.write("a");
  expect([record.read(), disk.read("/record")]).toEqual(["a", '{"version":1,"data":"a"}']);
});

test("a home file belongs to its user, and is not written through a link or without a home", () => {
  const host = new FakeHost();
  for (const home of ["/home/a", "/home/b"]) {
    host.disk.makeDirectory(home);
    host.disk.chown(home, 1000, 1000);
  }
  host.disk.link("/etc", "/home/b/.kube");
  for (const user of ["a", "b", "c"]) ensureHomeFile(host.files, `/home/${user}`, ".kube/config", "secret");
  expect(new Set(host.takeActivity().writes)).toEqual(new Set(["/home/a/.kube", "/home/a/.kube/config"]));
  expect(host.disk.stat("/home/a/.kube/config")).toMatchObject({ uid: 1000, mode: PRIVATE });
});

describe("snaps", () => {
  const snaps = { tool: { channels: { "1/stable": "1.0", "2/candidate": "2.0" }, classic: true } };

  test("channels are completed as snapd does", () => {
    const channels = ["1.34", " Edge", "1/beta/fix"].map(parseChannel);
    expect(channels).toEqual(["1.34/stable", "latest/edge", "1/beta/fix"]);
    for (const bad of ["", "1/stabel", "--x", "1/edge/a/b"])
      expect(() => parseChannel(bad)).toThrow("not a snap channel");
  });

  test("a channel of the store holds a version, follows a safer one, or is closed", async () => {
    const host = new FakeHost({ snaps });
    const channels = ["1/stable", "1/edge", "2/stable", "2/beta", "3/stable"];
    const versions = await Promise.all(channels.map((channel) => versionInStore(host, "tool", channel)));
    expect(versions).toEqual(["1.0", "1.0", undefined, "2.0", undefined]);
  });

  test("one is installed, moved, and kept when the store refuses", async () => {
    const host = new FakeHost({ snaps });
    const install = (channel) => installSnap(host, { name: "tool", classic: true }, channel);
    expect(installedSnap(host, "tool")).toBeUndefined();
    await install("1/stable");
    await install("2/candidate");
    expect(installedSnap(host, "tool")).toEqual({ version: "2.0", channel: "2/candidate" });
    await expect(install("3/stable")).rejects.toThrow(/^Cannot install the tool snap from 3\/stable: .*not available/);
    expect(installedSnap(host, "tool").version).toBe("2.0");
  });
});

test("a package that apt lacks is named", async () => {
  await expect(installPackages(new FakeHost(), ["nginx"])).rejects.toThrow(/^Cannot install nginx: /);
});

test.each([
  ["set", false, (host) => ensureSysctl(host, "50-test", { "kernel.panic": "10" })],
  ["masked", true, (host) => maskKernelParameters(host, "/masks", { "kernel.panic": "10" })],
])("a kernel parameter is %s once, and outlasts a reboot", async (_, container, apply) => {
  const host = new FakeHost({ container });
  await apply(host);
  host.powerOff();
  host.powerOn();
  host.takeActivity();
  await apply(host);
  expect([host.disk.read("/proc/sys/kernel/panic").trim(), host.takeActivity().effects]).toEqual(["10", []]);
});
