import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { toBytes, toText } from "../../../src/testing/host/bytes.ts";
import { FakeHost } from "../../../src/testing/index.ts";

export { toBytes, toText };

/** Gives a fake machine the commands of src/machine/archive.ts. Its tar is the real one. */
export function addArchiveTools(host) {
  host.onCommand("tar", (args, { env }) => runOnCopy(host.disk, "tar", args, { env }));
  return host;
}

/** Runs a real program on copies of the paths that its arguments name, and brings back what it changed. */
export function runOnCopy(disk, command, args, { env, input } = {}) {
  const root = fs.mkdtempSync(join(tmpdir(), "disk-"));
  const PATH = /^(--[\w-]+=)?(\/.*)$/;
  const paths = args.flatMap((arg) => PATH.exec(arg)?.[2] ?? []);
  try {
    for (const path of paths) copyOut(disk, path, root);
    const moved = args.map((arg) => arg.replace(PATH, `$1${root}$2`));
    const { status, stdout, stderr } = spawnSync(command, moved, {
      encoding: "utf8",
      env: { ...process.env, ...env },
      input,
    });
    for (const path of paths) copyIn(disk, path, root);
    return { code: status, stdout, stderr: stderr.replaceAll(root, "") };
  } finally {
    fs.rmSync(root, { recursive: true });
  }
}

function copyOut(disk, path, root) {
  const [info, target] = [disk.stat(path), disk.readLink(path)];
  fs.mkdirSync(root + (info?.kind === "directory" && !target ? path : dirname(path)), { recursive: true });
  if (target) fs.symlinkSync(target, root + path);
  else if (info?.kind === "file") fs.writeFileSync(root + path, toBytes(disk.read(path)), { mode: info.mode });
  else for (const name of disk.list(path)) copyOut(disk, `${path}/${name}`, root);
}

function copyIn(disk, path, root) {
  const info = fs.lstatSync(root + path, { throwIfNoEntry: false });
  if (info?.isFile()) {
    const text = toText(fs.readFileSync(root + path));
    if (text !== disk.read(path)) disk.write(path, text, info.mode & 0o777);
  } else if (info?.isDirectory()) {
    disk.makeDirectory(path);
    for (const name of fs.readdirSync(root + path)) copyIn(disk, `${path}/${name}`, root);
  }
}

/** A compressed archive of texts by relative path, as the content of a fake file or resource. */
export function archiveOf(texts) {
  const { disk } = new FakeHost();
  for (const [name, text] of Object.entries(texts)) disk.write(`/in/${name}`, text);
  runOnCopy(disk, "tar", ["-cz", "--file=/archive", "--directory=/in", ...disk.list("/in")]);
  return disk.read("/archive");
}

/** The reverse of `archiveOf`. */
export function contentsOf(archive) {
  const { disk } = new FakeHost();
  disk.write("/archive", archive);
  disk.makeDirectory("/out");
  const { code, stderr } = runOnCopy(disk, "tar", ["-x", "--file=/archive", "--directory=/out"]);
  if (code !== 0) throw new Error(stderr);
  return Object.fromEntries(Object.entries(disk.snapshot("/out")).map(([path, text]) => [path.slice(5), text]));
}
