import { expect, test } from "vitest";
import { installedSnap } from "../../src/machine/snaps.ts";
import { fakeSnapFile, on } from "../../src/testing/index.ts";
import { Stage } from "./stage.ts";

const NAMES = ["kubectl", "kubelet", "kube-proxy"];

const filesOf = (version, names = NAMES) =>
  Object.fromEntries(names.map((name) => [name, fakeSnapFile({ name, version, classic: true })]));
const versionsOn = ({ host }) => [...new Set(NAMES.map((name) => installedSnap(host, name)?.version))];
const snapCalls = ({ commands }) =>
  commands.flatMap(([command, verb, flag]) => (command === "snap" && flag !== "--hold" ? verb : []));

function attach(unit, resources) {
  unit.host.clock.advance(1000);
  return unit.fire(on.upgradeCharm(), { resources: { ...unit.state.resources, ...resources } });
}

test("a unit with no store is installed and upgraded from resources, never to a mixture", async () => {
  const w = new Stage().newWorker("w/0", {}, { snaps: {} });
  await attach(w, { ...filesOf("1.33.7"), core: fakeSnapFile({ name: "core22", version: "22" }), snapd: "" });
  expect([versionsOn(w), installedSnap(w.host, "core22").version]).toEqual([["1.33.7"], "22"]);
  expect(snapCalls(await attach(w, {}))).toEqual([]);

  await attach(w, filesOf("1.33.8"));
  expect(versionsOn(w)).toEqual(["1.33.8"]);

  for (const [resources, status] of [
    [filesOf("1.34.3", ["kubelet"]), "kubectl 1.33.8 and kubelet 1.34.3 do not go together"],
    [{ kubelet: filesOf("1.34.3").kubectl }, "Resource kubelet holds the kubectl snap"],
    [{ kubelet: "rubbish" }, "Cannot read kubelet.snap"],
  ]) {
    await attach(w, resources);
    await expect(w.fire(on.action("upgrade"))).rejects.toThrow(status);
    expect([w.status, versionsOn(w)]).toEqual([expect.stringContaining(`blocked: ${status}`), ["1.33.8"]]);
  }

  await attach(w, filesOf("1.34.3"));
  expect([w.status, versionsOn(w)]).toEqual([expect.stringContaining("Needs manual upgrade"), ["1.33.8"]]);
  expect((await w.fire(on.action("upgrade"))).results).toEqual({ result: "Upgraded to 1.34.3" });
});

test("a download that fails leaves the attached snaps in place, and the store unasked", async () => {
  const w = new Stage().newWorker("w/0");
  await attach(w, filesOf("1.35.9"));
  const toolErrors = { "resource-get": "could not download resource: unexpected EOF" };
  const hook = await w.fire(on.upgradeCharm(), { toolErrors });
  expect([snapCalls(hook), versionsOn(w)]).toEqual([[], ["1.35.9"]]);
  expect(hook.logs.map(({ msg }) => msg)).toContain("Cannot fetch resource cni-plugins: unexpected EOF");
});

test("empty resources send a unit back to the store", async () => {
  const w = new Stage().newWorker("w/0");
  await attach(w, filesOf("1.35.9"));
  await attach(w, Object.fromEntries(NAMES.map((name) => [name, ""])));
  expect(versionsOn(w)).toEqual(["1.35.0"]);
});

test.each(["1.35/stable", "1.33/stable", "1.99/stable"])(
  "channel %s refreshes nothing before the action",
  async (channel) => {
    const w = new Stage().newWorker("w/0", { config: { channel: "1.34/stable" } });
    await w.fire();
    expect(snapCalls(await w.configure({ channel }))).not.toContain("refresh");
    expect([versionsOn(w), w.status]).toEqual([
      ["1.34.3"],
      expect.stringMatching(/^blocked: (Needs manual upgrade|.* has no channel)/),
    ]);

    const outcome = await w.fire(on.action("upgrade")).catch(() => undefined);
    expect([!!outcome, versionsOn(w)]).toEqual(
      { "1.35/stable": [true, ["1.35.0"]], "1.33/stable": [true, ["1.33.7"]] }[channel] ?? [false, ["1.34.3"]],
    );
  },
);

test("snaps that something else installed from the same channel are not refreshed", async () => {
  const w = new Stage().newWorker("w/0");
  for (const name of NAMES) await w.host.run("snap", ["install", name, "--classic", "--channel=1.35/stable"]);
  w.host.takeActivity();
  expect([snapCalls(await w.fire()), snapCalls(await w.fire())]).toEqual([["list", "list", "list"], []]);
});
