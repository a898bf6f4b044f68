import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { createAtomically } from "../../../src/pack/files.ts";
import { Packer, unpackCharm } from "../../../src/pack/index.ts";
import { greeter as declared } from "./greeter/charm.ts";
import { greeter, useFolders } from "./support.ts";

const folderWith = useFolders();

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

async function pack({ cache = "", binary = "a small Node" } = {}) {
  const node = await folderWith({ node: binary, LICENSE: "Node's licence" });
  const runtime = { binary: join(node, "node"), licence: join(node, "LICENSE"), architecture: "arm64" };
  const packer = await Packer.create({ runtime, cache: cache || (await folderWith()) });
  return (await packer.pack(greeter, await folderWith())).archive;
}

async function unpacked(archive: string) {
  const folder = await folderWith();
  const read = (path: string) => readFileSync(join(folder, path), "utf8");
  return { folder, read, ...(await unpackCharm(archive, folder)) };
}

test("an archive holds what Juju, the charm and the licences need", async () => {
  const archive = await pack();
  const { folder, read, paths, description } = await unpacked(archive);

  expect(archive).toMatch(/\/greeter\.charm$/);
  expect(Object.fromEntries(paths.map((path) => [path, statSync(join(folder, path)).mode & 0o777]))).toEqual({
    dispatch: 0o755,
    "bin/node": 0o755,
    "bin/node.sha256": 0o644,
    "bin/node.LICENSE": 0o644,
    "lib/charm.cjs": 0o644,
    "lib/launcher.cjs": 0o755,
    "lib/greeting-service.cjs": 0o644,
    "metadata.yaml": 0o644,
    "config.yaml": 0o644,
    "actions.yaml": 0o644,
    "manifest.yaml": 0o644,
    "lxd-profile.yaml": 0o644,
    LICENSE: 0o644,
    NOTICES: 0o644,
  });
  expect(description).toEqual(declared.description);
  expect(parse(read("manifest.yaml")).bases).toEqual([
    { name: "ubuntu", channel: "22.04", architectures: ["arm64"] },
    { name: "ubuntu", channel: "24.04", architectures: ["arm64"] },
  ]);
  expect(read("lxd-profile.yaml")).toBe(readFileSync(join(greeter, "files/lxd-profile.yaml"), "utf8"));
  expect(read("bin/node.LICENSE")).toBe("Node's licence");
  expect(read("NOTICES")).toContain(readFileSync("node_modules/pino/LICENSE", "utf8").trim());
  expect(read("NOTICES")).not.toMatch(/^esbuild /m);
});

test("the bytes depend on neither the time, the time zone nor the cache", async () => {
  const cache = await folderWith();
  const first = readFileSync(await pack({ cache }));
  vi.useFakeTimers({ now: new Date("2031-07-01T12:00:00Z"), toFake: ["Date"] });
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(readFileSync(await pack({ cache })).equals(first)).toBe(true);
  expect(readFileSync(await pack()).equals(first)).toBe(true);
});

test("each Node is compressed once, and never mistaken for another", async () => {
  const cache = await folderWith();
  const inodes = () => readdirSync(join(cache, "pack-v1")).map((name) => statSync(join(cache, "pack-v1", name)).ino);
  await pack({ cache });
  const before = inodes();
  await pack({ cache });
  expect(inodes()).toEqual(before);
  expect((await unpacked(await pack({ cache, binary: "another Node" }))).read("bin/node")).toBe("another Node");
});

test("a write that fails leaves the old file, and nothing else", async () => {
  const folder = await folderWith({ "a.charm": "old" });
  const failing = createAtomically(join(folder, "a.charm"), async (draft) => {
    writeFileSync(draft, "half");
    throw new Error("disk full");
  });
  await expect(failing).rejects.toThrow("disk full");
  expect(readdirSync(folder)).toEqual(["a.charm"]);
  expect(readFileSync(join(folder, "a.charm"), "utf8")).toBe("old");
});
