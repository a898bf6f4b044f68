import { chmod, copyFile, mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as v from "valibot";
import { stringify } from "yaml";
import { cached, digestOfFolder } from "./cache.ts";
import { Release, revisionOf } from "./catalogue.ts";
import { chooseSource, KUBERNETES_PROGRAMS } from "./kubernetes.ts";
import { addonsSnap, etcdSnap, FOUNDATION_SNAPS, kubernetesSnap, type SnapDefinition } from "./snap-definitions.ts";
import type { System } from "./system.ts";
import { architecture, type Progress, runInSystem, runTool, type Toolbox } from "./tools.ts";

/** Halves what snapd copies, and costs squashfuse a tenth of a second on a program's first run. */
const COMPRESSION = ["-comp", "lz4"];

const ETCD_FROM_DEBIAN = { server: "etcd", tools: ["etcdctl"] };
const ETCD_FROM_SOURCE = { server: "server", tools: ["etcdctl", "etcdutl"] };

/** A cached folder of snaps. */
export interface Shelf {
  readonly folder: string;
  readonly releases: readonly Release[];
}

/** The snaps made from Debian's packages: core, the base and etcd. */
export async function provideSystemSnaps(system: System, guest: string, progress: Progress): Promise<Shelf> {
  const toolbox = { guest, root: system.root };
  const folder = await cached({
    name: "snaps",
    inputs: [
      system.root,
      digestOfFolder(join(guest, "snaps")),
      FOUNDATION_SNAPS,
      etcdSnap("", ETCD_FROM_DEBIAN, "", ""),
    ],
    async build(out, scratch) {
      progress("Packing the core and etcd snaps");
      await copyFile(join(system.programs, "busybox"), join(scratch, "busybox"));
      const script = await readFile(join(guest, "build/base-snap.sh"), "utf8");
      for (const { metadata } of FOUNDATION_SNAPS) {
        await runInSystem(toolbox, scratch, ["bash", "-c", script, "base-snap", metadata.name, "busybox"]);
      }
      const version = await versionOf(toolbox, system.programs, "etcdctl", "version");
      const etcd = etcdSnap(version, ETCD_FROM_DEBIAN, system.programs, guest);
      await packAll([...FOUNDATION_SNAPS, etcd], toolbox, out, scratch);
    },
  });
  return readShelf(folder);
}

/** The snap of an etcd that was built into `bin`. */
export async function provideEtcdSnap(bin: string, toolbox: Toolbox): Promise<Shelf> {
  const define = (version: string, guest: string) => etcdSnap(version, ETCD_FROM_SOURCE, bin, guest);
  const folder = await cached({
    name: "etcd-snap",
    inputs: [COMPRESSION, digestOfFolder(join(toolbox.guest, "snaps")), define("", "")],
    async build(out, scratch) {
      const version = await versionOf(toolbox, bin, "etcdctl", "version");
      await packAll([define(version, toolbox.guest)], toolbox, out, scratch);
    },
  });
  return readShelf(folder);
}

/** One minor version's snaps. The folder also holds a plain `kubectl`. */
export async function provideKubernetesSnaps(minor: string, toolbox: Toolbox, progress: Progress): Promise<Shelf> {
  const source = chooseSource(minor);
  const define = (version: string, bin: string, guest: string) =>
    KUBERNETES_PROGRAMS.map((program) => kubernetesSnap(program, version, bin, guest));
  const folder = await cached({
    name: `kubernetes-${minor}`,
    inputs: [
      COMPRESSION,
      source.identity,
      architecture(),
      digestOfFolder(join(toolbox.guest, "snaps")),
      define("", "", ""),
    ],
    async build(out, scratch) {
      progress(`Fetching Kubernetes ${minor} from ${source.description}`);
      const bin = await source.fetch(scratch);
      const version = await versionOf(toolbox, bin, "kubelet", "--version");
      if (!version.startsWith(`${minor}.`)) {
        throw new Error(`Kubernetes ${minor} is wanted, but ${source.description} has ${version}.`);
      }
      progress(`Packing the Kubernetes ${version} snaps`);
      await packAll(define(version, bin, toolbox.guest), toolbox, out, scratch);
      await copyFile(join(bin, "kubectl"), join(out, "kubectl"));
    },
  });
  return readShelf(folder);
}

/** The stand-in for cdk-addons, which has a release for each one of Kubernetes. */
export async function provideAddonsSnap(kubernetes: Shelf, toolbox: Toolbox): Promise<Shelf> {
  const version = kubernetes.releases[0]?.version ?? "";
  const folder = await cached({
    name: `cdk-addons-${version}`,
    inputs: [COMPRESSION, architecture(), digestOfFolder(join(toolbox.guest, "cdk-addons")), addonsSnap("", "")],
    build: (out, scratch) => packAll([addonsSnap(version, toolbox.guest)], toolbox, out, scratch),
  });
  return readShelf(folder);
}

/** Asks the program where it will run, which also shows that it can. */
async function versionOf(toolbox: Toolbox, bin: string, program: string, request: string): Promise<string> {
  const output = await runInSystem(toolbox, bin, [`./${program}`, request]);
  const version = /\d+\.\d+\.\d+/.exec(output)?.[0];
  if (!version) throw new Error(`${program} ${request} printed no version: ${output}`);
  return version;
}

async function packAll(snaps: SnapDefinition[], toolbox: Toolbox, out: string, scratch: string): Promise<void> {
  const releases: Release[] = [];
  for (const snap of snaps) {
    const { name, version, summary, confinement } = snap.metadata;
    const file = `${name}_${version}.snap`;
    await fillTree(join(scratch, name), snap);
    const options = ["-all-root", "-no-xattrs", "-no-fragments", ...COMPRESSION];
    await runInSystem(toolbox, scratch, ["mksquashfs", name, file, ...options]);
    await rename(join(scratch, file), join(out, file));
    const { size, mtime } = await stat(join(out, file));
    releases.push({ name, version, summary, confinement, file, bytes: size, date: mtime.toISOString().slice(0, 10) });
  }
  await writeFile(join(out, "releases.json"), JSON.stringify(releases));
}

async function fillTree(tree: string, { metadata, files }: SnapDefinition): Promise<void> {
  await mkdir(join(tree, "meta"), { recursive: true });
  await writeFile(join(tree, "meta/snap.yaml"), stringify({ ...metadata, architectures: [architecture()] }));
  // snapd numbers local snaps x1, x2 and so on. This tells the store's stand-in which release one is.
  await writeFile(join(tree, "meta/store-revision"), `${revisionOf(metadata.version)}\n`);
  for (const [path, source] of Object.entries(files)) {
    await mkdir(dirname(join(tree, path)), { recursive: true });
    await copyFile(source, join(tree, path));
    await chmod(join(tree, path), 0o755);
  }
  await runTool(["chmod", "-R", "a+rX", tree]);
}

async function readShelf(folder: string): Promise<Shelf> {
  const releases = v.parse(v.array(Release), JSON.parse(await readFile(join(folder, "releases.json"), "utf8")));
  return { folder, releases };
}
