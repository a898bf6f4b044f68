import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { labModel } from "./model.ts";
import { writeFiles } from "./support.ts";

const storage = {
  data: { type: "filesystem", multiple: { range: "0-2" } },
  disk: { type: "block", multiple: { range: "0-1" }, "minimum-size": "1G" },
};

test("storage comes from deploy, a bundle and add-storage, and is listed as Juju lists it", async () => {
  const { juju, json, said, pack, folder, state } = await labModel();
  expect((await said("storage")).stderr).toBe("No storage to display.\n");
  await juju(`deploy ${await pack("app", { storage })} --storage data=2,lab,500M`);
  writeFiles(folder, {
    "bundle.yaml": "applications: {other: {charm: ./app.charm, num_units: 1, storage: {disk: 2G}}}",
  });
  await juju(`deploy ${folder}/bundle.yaml`);
  expect((await said("add-storage app/0 disk")).stderr).toBe("added storage disk/3 to app/0\n");

  expect((await juju("storage")).split("\n")).toEqual([
    "Unit     Storage ID  Type        Pool  Size     Status    Message",
    "app/0    data/0      filesystem  lab   500 MiB  attached",
    "app/0    data/1      filesystem  lab   500 MiB  attached",
    "other/0  disk/2      block       lab   2.0 GiB  attached",
    "app/0    disk/3      block       lab   1.0 GiB  attached",
  ]);
  const location = "/var/lib/juju/volumes/disk-2/device";
  const listed = (await json("storage")).storage["disk/2"];
  expect(listed).toMatchObject({ kind: "block", attachments: { units: { "other/0": { machine: "1", location } } } });
  expect((await json("status other")).storage).toEqual({ storage: { "disk/2": listed } });
  expect(statSync(join(state, "1/volumes/disk-2/device")).size).toBe(2 ** 31);
});

test("a volume's data follows it from machine to machine, until it is destroyed", async () => {
  const { juju, json, pack, state, cloud, settle } = await labModel();
  const fileOn = (machine) => join(state, machine, "volumes/data-0/files/kept");
  const charm = await pack("app", { storage });
  await juju(`deploy ${charm} -n 2`);
  await juju("add-storage app/0 data");
  writeFileSync(fileOn("0"), "yes");

  await juju("detach-storage data/0");
  await cloud.powerOff("1");
  await juju("attach-storage app/1 data/0");
  expect((await json("storage")).storage["data/0"].status.current).toBe("attaching");
  await cloud.powerOn("1");
  await settle();
  expect([existsSync(fileOn("0")), readFileSync(fileOn("1"), "utf8")]).toEqual([false, "yes"]);

  // At once, so that the old machine still has the folder when the new one asks for it.
  cloud.engine.removeUnit("app/1", { force: true, noWait: true });
  cloud.engine.attachStorage("app/0", "data/0");
  await settle();
  expect(readFileSync(fileOn("0"), "utf8")).toBe("yes");

  expect(await juju("remove-unit --no-prompt app/0")).toBe("will remove unit app/0\n- will detach storage data/0");
  await juju(`deploy ${charm} heir --attach-storage data/0`);
  expect(readFileSync(fileOn("2"), "utf8")).toBe("yes");

  await expect(juju("remove-storage data/0")).rejects.toThrow("storage is attached");
  await juju("remove-application --no-prompt --destroy-storage heir");
  expect([await json("storage"), existsSync(join(state, "volumes/data-0"))]).toEqual([{}, false]);
});

test.each([
  ["disk=10M", "minimum storage size is 1024M, 10M specified"],
  ["data=3", "at most 2 instances"],
  ["data=ebs", 'pool "ebs" not found'],
  ["data=1X", 'unrecognized storage constraint "1X"'],
  ["logs", 'no store called "logs"'],
  ["data --storage data", '"data" specified more than once'],
])("--storage %s is refused, and deploys nothing", async (directive, reason) => {
  const { juju, json, pack } = await labModel();
  await expect(juju(`deploy ${await pack("app", { storage })} --storage ${directive}`)).rejects.toThrow(reason);
  expect((await json("status")).applications).toEqual({});
});
