import { join } from "node:path";
import { expect, test } from "vitest";
import { localRuntime } from "../../../src/pack/index.ts";
import { useFolders } from "./support.ts";

const folderWith = useFolders();

/** A program that describes itself as the given Node would. */
async function nodeLike(facts = {}, files: Record<string, string> = { LICENSE: "" }) {
  const prefix = await folderWith(files);
  const libraries = ["linux-vdso.so.1", "/lib/aarch64-linux-gnu/libstdc++.so.6", "/lib/ld-linux-aarch64.so.1"];
  const self = { binary: join(prefix, "bin/node"), version: "22.1.0", platform: "linux", arch: "arm64", libraries };
  return join(await folderWith({ node: `#!/bin/sh\necho '${JSON.stringify({ ...self, ...facts })}'` }), "node");
}

const SUPPORTED = new Date("2027-04-01");

test("the default is the Node that is running", async () => {
  expect(await localRuntime()).toMatchObject({ binary: process.execPath, version: process.versions.node });
});

test("a version manager's shim leads to the Node behind it, and its licence", async () => {
  expect(await localRuntime(await nodeLike({}, { "share/doc/nodejs/LICENSE": "" }), SUPPORTED)).toEqual({
    binary: expect.stringMatching(/\/bin\/node$/),
    licence: expect.stringMatching(/\/share\/doc\/nodejs\/LICENSE$/),
    version: "22.1.0",
    architecture: "arm64",
    warnings: [],
  });
});

test("warns of a Node past its end of life", async () => {
  const { warnings } = await localRuntime(await nodeLike(), new Date("2027-05-01"));
  expect(warnings).toEqual([expect.stringContaining("no security fixes since 2027-04-30")]);
});

test("warns of a Node without its licence", async () => {
  const { warnings } = await localRuntime(await nodeLike({}, {}), SUPPORTED);
  expect(warnings).toEqual([expect.stringContaining("No LICENSE")]);
});

test.each([
  [{ libraries: ["/lib/x86_64-linux-gnu/libnode.so.108"] }, "not self-contained, and needs libnode.so.108"],
  [{ libraries: ["/usr/lib64/libcrypto.so.3", "/usr/lib64/libc.so.6"] }, "needs libcrypto.so.3."],
  [{ libraries: ["/lib/ld-musl-x86_64.so.1"] }, "needs ld-musl-x86_64.so.1"],
  [{ libraries: ["/nix/store/abc-glibc/lib/libc.so.6"] }, "not self-contained"],
  [{ platform: "darwin" }, "built for darwin"],
  [{ version: "18.19.1" }, "older than 20"],
  [{ arch: "s390x" }, "not s390x"],
])("refuses a Node with %j", async (facts, message) => {
  await expect(localRuntime(await nodeLike(facts))).rejects.toThrow(message);
});

test("refuses what is not a Node", async () => {
  const folder = await folderWith({ other: "#!/bin/sh\necho hello" });
  await expect(localRuntime(join(folder, "other"))).rejects.toThrow("not a Node that runs on this machine");
  await expect(localRuntime(join(folder, "missing"))).rejects.toThrow("no such file");
});
