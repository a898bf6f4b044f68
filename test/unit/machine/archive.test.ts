import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { expect, test } from "vitest";
import { packTexts, withUnpacked } from "../../../src/machine/archive.ts";
import { digestOf } from "../../../src/machine/digest.ts";
import { FakeHost } from "../../../src/testing/index.ts";
import { addArchiveTools, archiveOf, toText } from "../../support/world/archives.ts";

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
])("nothing is unpacked when: %s", async (reason, archive) => {
  const host = machineWith(archive());
  await expect(withUnpacked(host, "/a.tgz", LIMITS, async () => {})).rejects.toThrow(reason);
  expect(host.takeActivity().commands.flat()).not.toContain("--extract");
});

test("a digest is bare hexadecimal", async () => {
  expect(await digestOf(machineWith("abc"), "/a.tgz", "sha1")).toBe("a9993e364706816aba3e25717850c26c9cd0d89d");
});
