import { expect, test } from "vitest";
import { defineCharm } from "../../../src/juju/index.ts";
import { TestModel } from "../../../src/testing/index.ts";
import { alone, charm, db, Scripted, stored } from "./support.ts";

const statuses = (juju) => juju.view.storage().map(({ id, status, unit }) => [id, status, unit]);

test("a detached instance stays in the model, and another unit can have it", async () => {
  const juju = new Scripted();
  juju.deploy(stored, { storage: { data: { count: 2, sizeMiB: 5 } } });
  await juju.quiet();
  juju.detachStorage("data/1");
  expect(() => juju.deploy(stored, { name: "heir", attachStorage: ["data/1"] })).toThrow("owned by unit app/0");
  expect(statuses(await juju.settle())).toContainEqual(["data/1", "detached", undefined]);

  juju.deploy(stored, { name: "heir", attachStorage: ["data/1"] });
  await juju.settle();
  expect(juju.hooks("heir/0").slice(0, 2)).toEqual(["data-storage-attached", "install"]);
  expect(juju.view.storage().filter(({ unit }) => unit === "heir/0")).toMatchObject([{ id: "data/1", sizeMiB: 5 }]);
});

test.each([
  [{}, [["data/0", "detached", undefined]], ["release", "machine"]],
  [{ force: true, noWait: true }, [["data/0", "detached", undefined]], ["release", "machine"]],
  [{ destroyStorage: true }, [], ["release", "destroy", "machine"]],
])("a unit that is removed with %j lets go of its storage before its machine goes", async (options, left, calls) => {
  const seen = [];
  const note = (what) => () => seen.push(what);
  const juju = new Scripted(
    {},
    { releaseStorage: note("release"), destroyStorage: note("destroy"), release: note("machine") },
  );
  juju.deploy(stored);
  (await juju.settle()).removeUnit("app/0", options);
  expect([statuses(await juju.settle()), seen]).toEqual([left, calls]);
});

test("removing attached storage takes force, and runs the detaching hook", async () => {
  const juju = await alone(stored);
  const [id] = juju.addStorage("app/0", "data");
  await juju.quiet();
  expect(() => juju.removeStorage(id)).toThrow("storage is attached");
  juju.removeStorage(id, { force: true });
  expect(() => juju.removeStorage("data/0", { force: true })).toThrow("1 instances required");
  expect(statuses(await juju.settle())).toEqual([["data/0", "attached", "app/0"]]);
  expect(juju.hooks("app/0")).toEqual(["data-storage-detaching"]);
});

test("an instance goes only to a unit that has room in a store of its name and kind", async () => {
  const juju = await alone(stored);
  juju.removeUnit("app/0");
  await juju.settle();
  juju.deploy(db);
  juju.deploy(charm("raw", { storage: { data: { type: "block" } } }));
  juju.deploy(stored, { name: "full", storage: { data: 2 } });
  expect(() => juju.attachStorage("db/0", "data/0")).toThrow("no filesystem storage called data");
  expect(() => juju.attachStorage("raw/0", "data/0")).toThrow("no filesystem storage called data");
  expect(() => juju.attachStorage("full/0", "data/0")).toThrow("at most 2");
  expect(() => juju.addUnits("app", { units: 2, attachStorage: ["data/0"] })).toThrow("cannot be used with -n");
  expect(statuses(juju)).toContainEqual(["data/0", "detached", undefined]);
});

test.each([
  ["0-1", "/srv"],
  ["0-2", "/srv/data/0"],
])("a store of %s instances mounts one on %s", async (range, location) => {
  const juju = await alone(
    charm("app", { storage: { data: { type: "filesystem", location: "/srv", multiple: { range } } } }),
  );
  juju.addStorage("app/0", "data");
  expect(juju.view.unit("app/0").storage).toEqual({ "data/0": location });
});

test("in the model, a filesystem's files go with it", async () => {
  const storage = { data: { type: "filesystem", location: "/srv" } };
  const model = new TestModel();
  model.deploy(defineCharm({ name: "app", summary: "Stores", description: "Stores", storage, steps: [] }));
  await model.settle();
  model.host("app/0").disk.write("/srv/deep/kept", "yes", 0o600);
  model.removeUnit("app/0");
  await model.settle();
  model.addUnits("app", { attachStorage: ["data/0"] });
  await model.settle();
  const [before, after] = ["app/0", "app/1"].map((unit) => model.host(unit).disk);
  expect([before.snapshot("/srv"), after.snapshot("/srv")]).toEqual([{}, { "/srv/deep/kept": "yes" }]);
  expect(after.stat("/srv/deep/kept").mode).toBe(0o600);
});
