import { describe, expect, test } from "vitest";
import { installSnap, setSnapOption, sideloadSnap, snapFile } from "../../src/machine/snaps.ts";
import { SNAPS } from "../../src/partners/store.ts";
import { FakeHost, fakeSnapFile, on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const MINUTE = 60_000;
const KUBECTL = { name: "kubectl", classic: true };
const snapCalls = ({ effects }) => effects.filter(({ argv }) => argv?.[0] === "snap");

describe("a change waits for the one that snapd has in progress", () => {
  const versionOn = ({ disk }) => disk.read("/snap/kubectl/current/meta/snap.yaml");

  test.each([
    ["a refresh", (host) => installSnap(host, KUBECTL, "1.35/stable"), versionOn, "1.35.0"],
    ["a file", (host) => sideloadSnap(host, KUBECTL, snapFile(host, "/kubectl.snap")), versionOn, "1.34.9"],
    [
      "an option",
      (host) => setSnapOption(host, "kubectl", "args", "-v"),
      ({ disk }) => disk.read("/var/snap/kubectl/current/args"),
      "-v",
    ],
  ])("%s", async (_name, change, read, expected) => {
    const host = new FakeHost({ snaps: SNAPS });
    host.disk.write("/kubectl.snap", fakeSnapFile({ ...KUBECTL, version: "1.34.9" }));
    await installSnap(host, KUBECTL, "1.34/stable");
    host.snapd.autoRefresh("kubectl", 2 * MINUTE);
    await change(host);
    expect(read(host)).toContain(expected);
  });

  test("the add-ons' settings", async () => {
    const cp = await new Stage().controlPlane();
    cp.host.snapd.autoRefresh("cdk-addons", 2 * MINUTE);
    const { commands } = await cp.configure({ "enable-metrics": false });
    expect(commands.filter(([, verb, name]) => verb === "set" && name === "cdk-addons").length).toBeGreaterThan(1);
    expect(cp.status).toMatch(/^active/);
  });
});

test("a change that outlasts the wait blocks the unit with snapd's words, until a later hook", async () => {
  const w = new Stage().newWorker("w/0");
  const { clock, snapd } = w.host;
  snapd.autoRefresh("kubelet", 60 * MINUTE);
  const start = clock.now();
  await w.fire(on.start());
  expect(w.status).toMatch(/^blocked: Cannot install the kubelet snap.*has "auto-refresh" change in progress/);
  expect(Math.round((clock.now() - start) / MINUTE)).toBe(5);

  clock.advance(60 * MINUTE);
  await w.fire(on.updateStatus());
  expect(w.status).not.toContain("snap");
});

test("any other refusal is not tried again", async () => {
  const host = new FakeHost();
  await expect(installSnap(host, KUBECTL, "1.34/stable")).rejects.toThrow('snap "kubectl" not found');
  expect(snapCalls(host)).toHaveLength(1);
});
