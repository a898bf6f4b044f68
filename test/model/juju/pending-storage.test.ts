import { describe, expect, test } from "vitest";
import { probe, VERSIONS } from "../../unit/juju/probe.ts";
import { alone, Scripted, stored } from "./support.ts";

describe("storage that is not provisioned yet", () => {
  test("is listed, cannot be read, and holds up no hook of an installed unit", async () => {
    const juju = await alone(stored);
    const [id] = juju.addStorage("app/0", "data", 1, { pending: true });
    juju.updateStatus();
    await juju.settle();
    expect(
      await juju.ask("app/0", ({ json, refusal }) => [json("storage-list"), refusal(`storage-get -s ${id}`)]),
    ).toEqual([["data/0", id], expect.stringMatching(/^2 .*not provisioned$/)]);

    juju.provisionStorage(id, "/mnt/late");
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual(["update-status", "data-storage-attached"]);
    expect(juju.history.at(-1).env.JUJU_STORAGE_LOCATION).toBe("/mnt/late");
  });

  test("holds up install, until the driver has provisioned it", async () => {
    const requests = [];
    const juju = new Scripted({}, { requestStorage: (machine, { id }) => requests.push([machine, id]) });
    juju.deploy(stored);
    await juju.settle();
    expect([requests, juju.history]).toEqual([[["0", "data/0"]], []]);
    juju.provisionStorage("data/0");
    await juju.settle();
    expect(juju.hooks("app/0").slice(0, 2)).toEqual(["data-storage-attached", "install"]);
  });

  test("goes without a hook when it is detached, or its unit is removed", async () => {
    const juju = await alone(stored);
    juju.detachStorage(juju.addStorage("app/0", "data", 1, { pending: true })[0]);
    await juju.settle();
    juju.addStorage("app/0", "data", 1, { pending: true });
    juju.removeUnit("app/0");
    await juju.settle();
    expect(juju.hooks("app/0")).toEqual(["data-storage-detaching", "stop", "remove"]);
  });

  test.each(VERSIONS)("is told apart from what is ready by the library, on Juju %s", async (version) => {
    const read = async ({ model }) => [await model.storage("data"), await model.pendingStorage("data")];
    const state = { storage: { "data/0": "/srv", "data/1": "" } };
    const { value } = await probe({ storage: stored.metadata.storage }, read, state, { version });
    expect(value).toEqual([[{ id: "data/0", kind: "filesystem", location: "/srv" }], ["data/1"]]);
  });
});
