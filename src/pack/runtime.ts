import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { execa } from "execa";
import * as v from "valibot";
import { PackError } from "./errors.ts";
import { layout } from "./layout.ts";

export const ARCHITECTURES = ["amd64", "arm64"] as const;
export type Architecture = (typeof ARCHITECTURES)[number];

/** A Node that a charm can carry. */
export interface NodeRuntime {
  readonly binary: string;
  readonly licence: string | undefined;
  readonly version: string;
  readonly architecture: Architecture;
  /** Why it should not go into production, though it works. */
  readonly warnings: readonly string[];
}

const OLDEST_MAJOR = 20;

/** From Node's release schedule. */
const END_OF_LIFE: Readonly<Record<number, string>> = {
  20: "2026-04-30",
  21: "2024-06-01",
  22: "2027-04-30",
  23: "2025-06-01",
  24: "2028-04-30",
  25: "2026-06-01",
  26: "2029-04-30",
  27: "2030-04-30",
};

/** What every Ubuntu has: glibc, libstdc++ and libgcc, in the system's own folders. */
const SYSTEM_LIBRARY =
  /^(linux-vdso|(\/usr)?\/lib(64)?\/([\w-]+\/)?(ld-linux[\w-]*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)))\.so\b/;

/** From the folder above `bin`, in Node's own archives and in distributions' packages. */
const LICENCE_PATHS = [
  "LICENSE",
  "share/doc/nodejs/LICENSE",
  "share/doc/node/LICENSE",
  "share/licenses/nodejs/LICENSE",
];

const DESCRIBE_SELF = `JSON.stringify({
  binary: process.execPath, version: process.versions.node, platform: process.platform, arch: process.arch,
  libraries: process.report.getReport().sharedObjects })`;

const SelfDescription = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    binary: v.string(),
    version: v.string(),
    platform: v.string(),
    arch: v.string(),
    libraries: v.array(v.string()),
  }),
);

/** A Node on this machine, by default the one running, provided that it would also run on a bare Ubuntu. */
export async function localRuntime(path = process.execPath, today = new Date()): Promise<NodeRuntime> {
  const { binary, version, platform, arch, libraries } = await askToDescribeItself(resolve(path));
  const refusal = (reason: string) =>
    new PackError(`A charm cannot carry ${binary}: ${reason}. Use --release, or name an official build with --node.`);

  if (platform !== "linux") throw refusal(`it is built for ${platform}`);
  if (majorOf(version) < OLDEST_MAJOR) throw refusal(`it is Node ${version}, older than ${OLDEST_MAJOR}`);
  const needed = libraries.filter((library) => !SYSTEM_LIBRARY.test(library)).map((library) => basename(library));
  if (needed.length > 0) throw refusal(`it is not self-contained, and needs ${needed.join(", ")}`);

  const licence = LICENCE_PATHS.map((path) => join(dirname(binary), "..", path)).find((path) => existsSync(path));
  const warnings = endOfLifeWarnings(version, today);
  if (!licence) warnings.push(`No LICENSE was found for ${binary}. Use --release for a charm that you will pass on.`);
  return { binary, licence, version, architecture: architectureOf(arch), warnings };
}

/** The pinned Node, checked by sum. It is downloaded unless the cache has it. */
export async function pinnedRuntime(architecture: Architecture, cache = layout.cache): Promise<NodeRuntime> {
  const result = await execa(layout.pinnedNodeScript, [architecture, cache], { reject: false });
  if (result.failed) throw new PackError(result.stderr || result.shortMessage);
  const folder = result.stdout;
  const version = basename(folder).replace(/^node-v|-linux-.*/g, "");
  const warnings = endOfLifeWarnings(version, new Date());
  return { binary: join(folder, "bin/node"), licence: join(folder, "LICENSE"), version, architecture, warnings };
}

/** Juju's name for what Node calls `arch`. */
export function architectureOf(arch: string): Architecture {
  if (arch === "x64") return "amd64";
  if (arch === "arm64") return "arm64";
  throw new PackError(`Charms are packed for amd64 or arm64, not ${arch}. Use --release with --arch.`);
}

async function askToDescribeItself(path: string) {
  const result = await execa(path, ["--print", DESCRIBE_SELF], {
    env: { NODE_OPTIONS: undefined, LD_PRELOAD: undefined },
    stdin: "ignore",
    timeout: 60_000,
    reject: false,
  });
  const answer = v.safeParse(SelfDescription, result.stdout);
  if (answer.success) return answer.output;
  const reason = result.code === "ENOENT" ? "there is no such file" : "it is not a Node that runs on this machine";
  throw new PackError(`A charm cannot carry ${path}: ${reason}. For another architecture, use --release with --arch.`);
}

function endOfLifeWarnings(version: string, today: Date): string[] {
  const end = END_OF_LIFE[majorOf(version)];
  if (!end || today <= new Date(end)) return [];
  return [`Node ${version} has had no security fixes since ${end}. Use --release for production.`];
}

function majorOf(version: string): number {
  return Number.parseInt(version, 10);
}
