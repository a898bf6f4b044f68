import { join, relative } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { labModel } from "./model.ts";
import { writeFiles } from "./support.ts";

test("a charm's or a bundle's path must be absolute or start with a dot", async () => {
  const { juju, json, pack, folder } = await labModel();
  const charm = await pack("app");
  const bare = relative("/", charm);
  writeFiles(folder, {
    "dotted.yaml": "applications: {other: {charm: ./app.charm}}",
    "bare.yaml": "applications: {third: {charm: app.charm}}",
  });
  const cwd = vi.spyOn(process, "cwd").mockReturnValue("/");
  onTestFinished(() => cwd.mockRestore());

  await expect(juju(`deploy ${bare}`)).rejects.toThrow(`use "./${bare}"`);
  await juju(`deploy ${charm}`);
  await expect(juju(`refresh app --path ${bare}`)).rejects.toThrow(`use "./${bare}"`);
  await juju(`refresh app --path ./${bare}`);

  const bundle = relative("/", join(folder, "dotted.yaml"));
  await expect(juju(`deploy ${bundle}`)).rejects.toThrow(`use "./${bundle}"`);
  await juju(`deploy ./${bundle}`);
  await expect(juju(`deploy ${folder}/bare.yaml`)).rejects.toThrow('use "./app.charm"');
  expect((await json("status")).applications).toMatchObject({ app: { "charm-rev": 1 }, other: {} });
});

test("status shows what a bundle or a command exposed", async () => {
  const { juju, json, pack, folder } = await labModel();
  await pack("app");
  const bundle = "applications: {front: {charm: ./app.charm, expose: true}, back: {charm: ./app.charm}}";
  writeFiles(folder, { "bundle.yaml": bundle });
  await juju(`deploy ${folder}/bundle.yaml`);
  expect((await json("status")).applications).toMatchObject({ front: { exposed: true }, back: { exposed: false } });
  expect(await juju("status")).toMatch(/^back .* no\nfront .* yes$/m);

  await juju("expose back");
  await juju("unexpose front");
  expect((await json("status")).applications).toMatchObject({ front: { exposed: false }, back: { exposed: true } });
  await expect(juju("expose nothing")).rejects.toThrow('application "nothing" not found');
});

test("a bundle places units on its machines, and beside other units", async () => {
  const { juju, json, pack, folder } = await labModel();
  await pack("app");
  const placed = (units, to) => ({ charm: "./app.charm", num_units: units, to });
  const applications = {
    follower: placed(4, ["base"]),
    base: placed(3, [7]),
    single: placed(2, ["base/1"]),
    lodger: placed(2, [7, "new"]),
  };
  writeFiles(folder, { "bundle.yaml": JSON.stringify({ machines: { 7: {} }, applications }) });
  await juju(`deploy ${folder}/bundle.yaml`);
  const machinesOf = ([name, { units }]) => [name, Object.values(units).map(({ machine }) => machine)];
  expect(Object.fromEntries(Object.entries((await json("status")).applications).map(machinesOf))).toEqual({
    base: ["0", "1", "2"],
    follower: ["0", "1", "2", "3"],
    single: ["1", "4"],
    lodger: ["0", "5"],
  });
});
