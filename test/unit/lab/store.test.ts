import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { renderCatalogue, revisionOf } from "../../../lab/src/supplies/catalogue.ts";
import { folderWith } from "./support.ts";

const GUEST = join(import.meta.dirname, "../../../lab/guest");

/** Plays the real client: it records its calls, and "mounts" a snap, which here is a folder. */
const REAL_SNAP = `#!/bin/bash
cd "$LAB_SNAP_ROOT"
echo "$*" >>calls
case $1 in
install)
  mkdir -p snap/kubelet var/lib/snapd/snaps
  ln -sfn "$LAB_SNAP_ROOT/\${@: -1}" snap/kubelet/x1
  ln -sfn x1 snap/kubelet/current
  echo >var/lib/snapd/snaps/kubelet_x1.snap ;;
list) printf '%s\\n' 'Name Version Rev Tracking Publisher Notes' 'kubelet 1.33.4 x1 - - classic' 'own 1 x1 - - -' ;;
esac
`;

function machine() {
  const versions = ["1.33.4", "1.34.3"];
  const common = { name: "kubelet", summary: "The agent", confinement: "classic", date: "2026-01-02", bytes: 3e7 };
  const snaps = versions.flatMap((version) => [
    [`${version}/meta/snap.yaml`, `version: ${version}\nconfinement: classic\n`],
    [`${version}/meta/store-revision`, `${revisionOf(version)}\n`],
  ]);
  const root = folderWith({
    ...Object.fromEntries(snaps),
    "usr/bin/snap": REAL_SNAP,
    "opt/lab/store/catalogue": renderCatalogue(versions.map((version) => ({ ...common, version, file: version }))),
    calls: "",
  });
  const options = { env: { LAB_SNAP_ROOT: root }, reject: false };
  const snap = (line) => execaSync(join(GUEST, "rootfs/usr/local/bin/snap"), line.split(" "), options);
  return {
    root,
    snap,
    info: () => parse(snap("info kubelet").stdout),
    calls: () => readFileSync(join(root, "calls"), "utf8").split("\n").slice(0, -1),
  };
}

function machineOn133() {
  const made = machine();
  made.snap("install kubelet --channel 1.33 --classic");
  return made;
}

describe("the snap store's stand-in", () => {
  test("installs a channel's snap through snapd, and reports it as the store's", () => {
    const { snap, info, calls } = machineOn133();
    expect(calls()).toEqual(["install --dangerous --classic 1.33.4"]);
    expect(info().tracking).toBe("1.33/stable");
    expect(info().installed).toMatch(/^1\.33\.4 +\(13304\) 1MB classic$/);
    expect(snap("list").stdout.split("\n")).toEqual([
      "Name     Version  Rev    Tracking     Publisher    Notes",
      "kubelet  1.33.4   13304  1.33/stable  canonical**  classic",
      "own      1        x1     -            -            -",
    ]);
  });

  test("switches a snap's channel, and leaves its version", () => {
    const { snap, info } = machineOn133();
    snap("switch kubelet --channel=1.34");
    expect([info().tracking, info().installed]).toEqual(["1.34/stable", expect.stringMatching(/^1\.33\.4 /)]);
  });

  test("lists the channels of a snap that is not installed, with the newest as latest", () => {
    const info = machine().info();
    expect(info.channels["1.33/stable"]).toBe("1.33.4 2026-01-02 (13304) 30MB classic");
    expect(info.channels["latest/edge"]).toMatch(/^1\.34\.3 /);
    expect(info).not.toHaveProperty("installed");
  });

  test.each([
    ["install nothing", 'snap "nothing" not found'],
    ["info nothing", 'no snap found for "nothing"'],
    ["install kubelet --channel=1.99/stable --classic", "not available on 1.99/stable but other tracks exist"],
    ["install kubelet --channel=1.34/stable", "repeat the command including --classic"],
    ["install kubelet --revision=7", "does not support --revision=7"],
    ["refresh kubelet", 'snap "kubelet" is not installed'],
  ])("refuses `snap %s`", (line, reason) => {
    const { snap, calls } = machine();
    expect(snap(line)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(reason) });
    expect(calls()).toEqual([]);
  });

  test.each([
    ["install kubelet --channel=1.34/stable --classic", 0, "1.33/stable"],
    ["refresh kubelet --channel=1.33/stable", 0, "1.33/stable"],
    ["refresh kubelet", 0, "1.33/stable"],
    ["refresh kubelet --edge", 0, "1.33/edge"],
    ["refresh kubelet --channel=1.99/stable", 1, "1.33/stable"],
  ])("`snap %s` leaves the installed revision alone", (line, exitCode, tracking) => {
    const { snap, info, calls } = machineOn133();
    expect(snap(line).exitCode).toBe(exitCode);
    expect(calls()).toHaveLength(1);
    expect(info().tracking).toBe(tracking);
  });

  test("refreshes to another track", () => {
    const { snap, info, calls } = machineOn133();
    const { stdout } = snap("refresh kubelet --channel=1.34/stable --ignore-running");
    expect(stdout).toBe("kubelet (1.34/stable) 1.34.3 from Canonical** refreshed");
    expect(calls()[1]).toBe("install --dangerous --ignore-running --classic 1.34.3");
    expect(info().tracking).toBe("1.34/stable");
  });

  test("refreshes a snap that came from a file only with --amend", () => {
    const { root, snap, info } = machineOn133();
    rmSync(join(root, "1.33.4/meta/store-revision"));
    expect(info()).not.toHaveProperty("tracking");
    expect(snap("refresh kubelet --channel=1.34").stderr).toContain("use --amend");
    expect(snap("refresh kubelet --channel=1.34 --amend").exitCode).toBe(0);
    expect(info().tracking).toBe("1.34/stable");
  });

  test.each(["set kubelet args=--v=2", "install --dangerous own.snap"])("passes `snap %s` on", (line) => {
    const { snap, calls } = machine();
    snap(line);
    expect(calls()).toEqual([line]);
  });
});

describe("a Kubernetes snap's launcher", () => {
  function launch(files) {
    const snap = folderWith({ "bin/kubelet": "#!/bin/sh\nprintf '%s\\n' \"$@\"", ...files });
    const env = { SNAP: snap, SNAP_DATA: snap, SNAP_COMMON: snap, SNAP_NAME: "kubelet" };
    return execaSync(join(GUEST, "snaps/kubernetes-daemon"), { env }).stdout;
  }

  test("reads its arguments as bash does", () => {
    expect(launch({ args: '--a="x y" --b="\\"q\\" \\$HOME \\\\"\n' })).toBe('--a=x y\n--b="q" $HOME \\');
  });

  test.each([{}, { args: "\n" }])("succeeds without starting when it has none: %j", (files) => {
    expect(launch(files)).toMatch(/^Not starting/);
  });
});
