import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";

const PACKAGE_FOLDER = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(licen[cs]e|copying|copyright|notice)/i;
const RULE = "=".repeat(80);

const PackageJson = v.object({
  name: v.string(),
  version: v.fallback(v.string(), "(no version)"),
  license: v.fallback(v.string(), "no licence declared"),
});

/** The licence and notice files of each npm package that has code among `sources`. */
export async function noticesFor(sources: readonly string[]): Promise<string> {
  const folders = new Set(sources.flatMap((source) => PACKAGE_FOLDER.exec(source)?.[0] ?? []));
  const notices = new Set(await Promise.all([...folders].map(noticeOf)));
  const preamble = "Node's licence is in bin/node.LICENSE. The files in lib/ include the packages below.\n";
  return [preamble, ...[...notices].sort()].join("\n");
}

async function noticeOf(folder: string): Promise<string> {
  const read = (name: string) => readFile(join(folder, name), "utf8");
  const { name, version, license } = v.parse(PackageJson, JSON.parse(await read("package.json")));
  const legalFiles = (await readdir(folder, { withFileTypes: true }))
    .filter((entry) => entry.isFile() && LEGAL_FILE.test(entry.name))
    .map((entry) => entry.name);
  const texts = await Promise.all(legalFiles.sort().map(read));
  return [`${RULE}\n${name} ${version} (${license})\n${RULE}\n`, ...texts.map((text) => `${text.trim()}\n`)].join("\n");
}
