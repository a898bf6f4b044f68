import { spawnSync } from "node:child_process";
import { gunzipSync, gzipSync } from "node:zlib";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { Header } from "tar";
import { expect, test } from "vitest";
import { packTexts, withUnpacked, withUnzipped } from "../../../src/machine/archive.ts";
import { digestOf } from "../../../src/machine/digest.ts";
import { FakeHost } from "../../../src/testing/index.ts";
import { addArchiveTools, archiveOf, toBytes, toText } from "../../support/world/archives.ts";

const LIMITS = { mostBytes: 1000, mostBytesEach: 900, mostMembers: 5 };

function machineWith(archive) {
  const host = addArchiveTools(new FakeHost());
  if (archive !== undefined) host.disk.write("/a.tgz", archive);
  return host;
}

/** An archive of one empty member, of a kind that tar would not make unasked. */
function oddArchive(member) {
  const block = Buffer.alloc(10_240);
  new Header({ mode: 0o644, uid: 0, gid: 0, size: 0, mtime: new Date(0), type: "File", ...member }).encode(block);
  return toText(gzipSync(block));
}

test("an archive is private, reads back, and leaves nothing behind", async () => {
  const host = machineWith();
  const texts = { 'pki/a "b".key': "secret", "pki/reqs/": "", "-n": "é" };
  await packTexts(host, texts, { path: "/out/a.tgz", owner: { uid: 7, gid: 8 } });
  expect(host.disk.stat("/out/a.tgz")).toMatchObject({ mode: 0o600, uid: 7, gid: 8 });
  const seen = await withUnpacked(host, "/out/a.tgz", LIMITS, async (directory) => [
    host.disk.read(`${directory}/pki/a "b".key`),
    host.disk.stat(`${directory}/pki/reqs`).kind,
    host.disk.read(`${directory}/-n`),
  ]);
  expect(seen).toEqual(["secret", "directory", "é"]);
  expect(host.disk.snapshot("/var/lib/charm-state")).toEqual({});
});

test("no archive appears if it cannot be written whole", async () => {
  const host = machineWith("a file");
  await expect(packTexts(host, { a: "" }, { path: "/a.tgz/b" })).rejects.toThrow("Cannot write /a.tgz/b: ENOTDIR");
  await expect(packTexts(host, { "../a": "" }, { path: "/b" })).rejects.toThrow('"../a" leads out of it');
  host.onCommand("tar", () => ({ code: 2, stderr: "No space left on device" }));
  await expect(packTexts(host, { a: "" }, { path: "/b" })).rejects.toThrow("Cannot write /b: No space left on device");
  expect(host.disk.stat("/b")).toBeUndefined();
});

test.each([
  ["there is no such file", () => undefined],
  ["it is empty", () => ""],
  ["does not look like a tar archive", () => "text\n".repeat(200)],
  ["unexpected end of file", () => archiveOf({ a: "b" }).slice(0, -12)],
  ['"/etc/a" leads out of it', () => oddArchive({ path: "/etc/a" })],
  ['"a/../../b" leads out of it', () => oddArchive({ path: "a/../../b" })],
  ['"soft" is a link', () => oddArchive({ path: "soft", type: "SymbolicLink", linkpath: "b" })],
  ['"hard" is a link', () => oddArchive({ path: "hard", type: "Link", linkpath: "b" })],
  ["a special file", () => oddArchive({ path: "null", type: "CharacterDevice", devmaj: 1, devmin: 3 })],
  ["more than 1000 bytes", () => archiveOf({ a: "x".repeat(600), b: "x".repeat(600) })],
  ['"a" holds more than 900 bytes', () => archiveOf({ a: "x".repeat(901) })],
  ["more than 5 members", () => archiveOf(Object.fromEntries([..."abcdef"].map((name) => [name, ""])))],
  ["is a link or a special file", () => oddArchive({ path: "holes", type: "SparseFile" })],
  ["it is damaged: Truncated input", () => toText(plain({ a: "x".repeat(800) }).subarray(0, 1000))],
  ["it does not look like a tar archive", () => toText(gzipSync(toBytes(archiveOf({ a: "b" }))))],
  ["it holds more than 1000 bytes", () => toText(gzipSync(Buffer.concat([plain({ a: "" }), Buffer.alloc(60_000)])))],
])("a tar archive is refused when: %s", (reason, archive) => expectRefusal(withUnpacked, archive(), reason));

const plain = (texts) => gunzipSync(toBytes(archiveOf(texts)));

async function expectRefusal(unpack, archive, reason) {
  const host = machineWith(archive);
  const before = host.disk.snapshot();
  const unpacking = unpack(host, "/a.tgz", LIMITS, async () => expect.unreachable());
  await expect(unpacking).rejects.toMatchObject({ name: "SetupError", message: expect.stringContaining(reason) });
  expect(host.disk.snapshot()).toEqual(before);
}

const contentsOf = (unpack, host) =>
  unpack(host, "/a.tgz", LIMITS, async (directory) => Object.values(host.disk.snapshot(directory)));

test("a member keeps its right to run, but not to set its user", async () => {
  const host = machineWith(oddArchive({ path: "run", mode: 0o4777, uid: 5 }));
  const info = await withUnpacked(host, "/a.tgz", LIMITS, async (directory) => host.disk.stat(`${directory}/run`));
  expect(info).toMatchObject({ mode: 0o755, uid: 0 });
});

test("an archive may be plain, or compressed by a program of the machine's whose output is limited", async () => {
  expect(await contentsOf(withUnpacked, machineWith(toText(plain({ a: "b" }))))).toEqual(["b"]);

  const host = machineWith(toText(spawnSync("xz", { input: plain({ a: "b" }) }).stdout));
  host.onCommand("prlimit", ([limit, , program, flag, path]) => {
    expect(limit).toBe("--fsize=52200");
    const { stdout } = spawnSync(program, [flag], { input: toBytes(host.disk.read(path)) });
    host.disk.write(path.replace(/\.xz$/, ""), toText(stdout));
  });
  expect(await contentsOf(withUnpacked, host)).toEqual(["b"]);
});

async function zipOf(texts, edit = (_bytes) => {}) {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, dataDescriptor: false, zip64: false });
  for (const [name, text] of Object.entries(texts)) await zip.add(name, new TextReader(text));
  const bytes = Buffer.from(await zip.close());
  edit(bytes);
  return toText(bytes);
}

/** Sets a field of the first member, by its place in the local header. The central one has it two bytes later. */
const setting = (offset, value) => (bytes) => {
  for (const at of [offset, bytes.indexOf("PK\x01\x02") + offset + 2]) bytes.writeUInt32LE(value, at);
};

test("a zip file is unpacked", async () => {
  const host = machineWith(await zipOf({ "cfg/a.yaml": "é".repeat(300), b: "" }));
  expect(await contentsOf(withUnzipped, host)).toEqual(["é".repeat(300), ""]);
});

test.each([
  ["it is not one", "Refusing /a.tgz", () => "text\n".repeat(200)],
  ["a name leads out", "Refusing /a.tgz", () => zipOf({ "a/../../b": "" })],
  ["it is too large", "more than 1000 bytes", () => zipOf({ a: "x".repeat(600), b: "x".repeat(600) })],
  ["it has too many members", "more than 5", () => zipOf(Object.fromEntries([..."abcdef"].map((name) => [name, ""])))],
  ["a member lies about its size", "Refusing /a.tgz", () => zipOf({ a: "x".repeat(5000) }, setting(22, 10))],
  ["a checksum is wrong", "Refusing /a.tgz", () => zipOf({ a: "x" }, setting(14, 1))],
])("a zip file is refused when %s", async (_, reason, archive) => expectRefusal(withUnzipped, await archive(), reason));

test("a digest is bare hexadecimal", async () => {
  expect(await digestOf(machineWith("abc"), "/a.tgz", "sha1")).toBe("a9993e364706816aba3e25717850c26c9cd0d89d");
});
