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
