import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test, vi } from "vitest";
import { cached, digestOfFolder } from "../../../lab/src/supplies/cache.ts";
import { folderWith } from "./support.ts";

const recipe = (inputs) => ({
  name: "thing",
  inputs,
  build: vi.fn(async (out) => writeFileSync(join(out, "file"), inputs)),
});

test("an entry is built once for each set of inputs", async () => {
  const cache = folderWith();
  const one = recipe("one");
  expect(await cached(one, cache)).toBe(await cached(one, cache));
  expect(one.build).toHaveBeenCalledOnce();
  expect(readFileSync(join(await cached(recipe("two"), cache), "file"), "utf8")).toBe("two");
});

test("a build that fails halfway leaves nothing", async () => {
  const cache = folderWith();
  const build = async (out) => {
    writeFileSync(join(out, "half"), "");
    throw new Error("disk full");
  };
  await expect(cached({ ...recipe("one"), build }, cache)).rejects.toThrow("disk full");
  expect(readdirSync(cache)).toEqual([]);
});

test("what a killed build left is removed, and a running build's is not", async () => {
  const running = `.building-${process.pid}-a`;
  const cache = folderWith({ ".building-99999999-a/half": "", [`${running}/half`]: "" });
  const entry = await cached(recipe("one"), cache);
  expect(readdirSync(cache).sort()).toEqual([running, basename(entry)]);
});

test("two builds at once end with one entry", async () => {
  const cache = folderWith();
  const [a, b] = await Promise.all([cached(recipe("one"), cache), cached(recipe("one"), cache)]);
  expect(b).toBe(a);
  expect(readdirSync(cache)).toEqual([basename(a)]);
});

test("a folder's digest follows its files, not its place", () => {
  const digest = (files) => digestOfFolder(folderWith(files));
  expect(digest({ "a/b": "1" })).toBe(digest({ "a/b": "1" }));
  expect(digest({ "a/b": "1" })).not.toBe(digest({ "a/b": "2" }));
  expect(digest({ "a/b": "1" })).not.toBe(digest({ "a/c": "1" }));
});
