/**
 * The lab's cgroups are its only record of what is running. It keeps no process ids, so it cannot mistake a recycled
 * one for its own, and any process can find or end what another started.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unlessGone, waitFor } from "./waiting.ts";

export const CGROUP_ROOT = "/sys/fs/cgroup";
const LAB = "ck-lab";
const REMOVAL_DEADLINE_MS = 60_000;

/** A cgroup under the lab's: the switch, the lab's processes on the host, or one machine. */
export type Group = "switch" | "host" | `machine-${string}`;

export interface Hierarchy {
  readonly type: "cgroup" | "cgroup2";
  readonly mountPoint: string;
  /** What selects this hierarchy when mounting it again. */
  readonly options: readonly string[];
}

export function parseHierarchies(mountinfo: string): Hierarchy[] {
  const visible = new Map<string, Hierarchy>();
  for (const line of mountinfo.split("\n")) {
    const [mount = "", filesystem = ""] = line.split(" - ");
    const mountPoint = mount.split(" ")[4] ?? "";
    const [type, , superOptions = ""] = filesystem.split(" ");
    if (type !== "cgroup" && type !== "cgroup2") continue;
    if (mountPoint !== CGROUP_ROOT && dirname(mountPoint) !== CGROUP_ROOT) continue;
    const selectors = superOptions.split(",").filter((option) => !/^(r[ow]$|release_agent=|seclabel$)/.test(option));
    visible.set(mountPoint, { type, mountPoint, options: type === "cgroup" ? selectors : [] });
  }
  const unified = visible.get(CGROUP_ROOT);
  return unified ? [unified] : [...visible.values()];
}

let mounted: Hierarchy[] | undefined;

export function hierarchies(): Hierarchy[] {
  mounted ??= parseHierarchies(readFileSync("/proc/self/mountinfo", "utf8"));
  return mounted;
}

/** The hierarchy in which systemd keeps track of processes, on hybrid and unified hosts alike. */
export function trackingHierarchy(all: readonly Hierarchy[]): Hierarchy | undefined {
  return all.find(({ type }) => type === "cgroup2");
}

/** The lab's folder in that hierarchy. */
export function trackingFolder(): string {
  return join(trackingHierarchy(hierarchies())?.mountPoint ?? CGROUP_ROOT, LAB);
}

/** A group's folder in each hierarchy; without a group, the lab's. */
export function foldersOf(group?: Group): string[] {
  return hierarchies().map(({ mountPoint }) => join(mountPoint, LAB, group ?? ""));
}

/** Where a process goes to enter a machine. Under cgroup v2, systemd's own cgroup can no longer take one directly. */
export function entrancesOf(group: Group): string[] {
  return foldersOf(group).map((folder) => {
    const scope = join(folder, "init.scope");
    return existsSync(scope) ? scope : folder;
  });
}

export function createGroup(group: Group): void {
  for (const { mountPoint } of hierarchies()) {
    const lab = join(mountPoint, LAB);
    makeUsable(lab);
    if (mountPoint === CGROUP_ROOT) delegateControllers(lab);
    makeUsable(join(lab, group));
  }
}

/** A new cgroup v1 cpuset has no CPUs and no memory, and takes no process until it is given some. */
function makeUsable(folder: string): void {
  mkdirSync(folder, { recursive: true });
  if (!existsSync(join(folder, "cpuset.effective_cpus"))) return;
  for (const file of ["cpuset.cpus", "cpuset.mems"]) {
    if (words(join(folder, file)).length === 0)
      writeFileSync(join(folder, file), readFileSync(join(folder, "..", file)));
  }
}

function delegateControllers(folder: string): void {
  for (const controller of words(join(folder, "cgroup.controllers"))) {
    writeFileSync(join(folder, "cgroup.subtree_control"), `+${controller}`);
  }
}

export function words(file: string): string[] {
  return unlessGone(() => readFileSync(file, "utf8"))?.match(/\S+/g) ?? [];
}

function processesIn(folder: string): number[] {
  // A process outside the reader's PID namespace is listed as 0, which kill() would take for "my own group".
  return words(join(folder, "cgroup.procs"))
    .map(Number)
    .filter((pid) => pid > 0);
}

/** The processes directly in a group, or in one of its children. */
export function membersOf(group: Group, child = ""): number[] {
  return processesIn(join(trackingFolder(), group, child));
}

export function everyProcess(): number[] {
  return [...new Set(foldersOf().flatMap(deepestFirst).flatMap(processesIn))];
}

function moveSelfTo(folders: readonly string[]): void {
  for (const folder of folders) writeFileSync(join(folder, "cgroup.procs"), String(process.pid));
}

/** Kills everything in a group, or in the whole lab, and removes its cgroups. The caller itself is spared. */
export async function removeGroup(group?: Group): Promise<void> {
  const tops = foldersOf(group);
  const isInside = (top: string) => deepestFirst(top).some((folder) => processesIn(folder).includes(process.pid));
  if (!group) moveSelfTo(tops.filter(isInside).map((top) => dirname(top)));

  await waitFor(`the processes in cgroup ${join(LAB, group ?? "")} to end`, REMOVAL_DEADLINE_MS, () => {
    for (const top of tops) killAll(top);
    for (const folder of tops.flatMap(deepestFirst)) removeIfEmpty(folder);
    return !tops.some((top) => existsSync(top));
  });
}

function killAll(top: string): void {
  const killSwitch = join(top, "cgroup.kill");
  if (existsSync(killSwitch)) {
    unlessGone(() => writeFileSync(killSwitch, "1"));
    return;
  }
  for (const pid of deepestFirst(top).flatMap(processesIn)) {
    // It may have ended since it was listed, and its id gone to another.
    const isStillOurs = words(`/proc/${pid}/cgroup`).some((line) => line.includes(`:/${LAB}/`));
    if (isStillOurs) unlessGone(() => process.kill(pid, "SIGKILL"));
  }
}

function removeIfEmpty(folder: string): void {
  try {
    unlessGone(() => rmdirSync(folder));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EBUSY") throw error;
  }
}

function deepestFirst(folder: string): string[] {
  const entries = unlessGone(() => readdirSync(folder, { withFileTypes: true }));
  if (!entries) return [];
  const children = entries.filter((entry) => entry.isDirectory());
  return [...children.flatMap(({ name }) => deepestFirst(join(folder, name))), folder];
}
