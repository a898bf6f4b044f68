import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram, runTool } from "../supplies/tools.ts";
import { CGROUP_ROOT, type Hierarchy, hierarchies, trackingHierarchy, words } from "./cgroups.ts";

const TOOLS = [
  "apt-get",
  "dpkg-deb",
  "tar",
  "bash",
  "chroot",
  "mount",
  "unshare",
  "nsenter",
  "setpriv",
  "pivot_root",
  "taskset",
];

/** The controllers without which kubelet or systemd does not start. */
const CONTROLLERS = {
  v1: ["cpu", "cpuacct", "cpuset", "memory", "pids", "name=systemd"],
  v2: ["cpu", "cpuset", "memory", "pids"],
};

export function requireRoot(): void {
  if (process.platform !== "linux") throw new Error("The lab needs Linux.");
  if (process.geteuid?.() !== 0) throw new Error("The lab needs root: run it with sudo.");
}

/** Throws one line that names what this host lacks. It changes nothing. */
export async function checkHost(): Promise<void> {
  requireRoot();
  const tool = TOOLS.find((name) => !findProgram(name));
  if (tool) throw new Error(`The lab needs a Debian or Ubuntu host with ${tool}.`);

  const namespaces = ["--mount", "--net", "--pid", "--uts", "--ipc", "--cgroup", "--fork"];
  await runTool(["unshare", ...namespaces, "true"]).catch(() => {
    throw new Error("The lab needs to create namespaces, which this host forbids. Is it an unprivileged container?");
  });

  const problem = cgroupProblem(hierarchies(), words(join(CGROUP_ROOT, "cgroup.subtree_control")));
  if (problem) throw new Error(problem);

  try {
    closeSync(openSync("/dev/fuse", "r+"));
  } catch {
    throw new Error("The lab needs /dev/fuse, to mount snaps: try 'modprobe fuse'.");
  }

  // Asking for an overlay, even a malformed one, makes the kernel load the module if it has one.
  await runTool(["unshare", "--mount", "mount", "-t", "overlay", "overlay", "/proc"]).catch(() => {});
  if (!/\toverlay$/m.test(readFileSync("/proc/filesystems", "utf8"))) {
    throw new Error("The lab needs a kernel with overlayfs.");
  }
  if (!existsSync("/proc/sys/net/ipv6")) throw new Error("The lab needs a kernel with IPv6.");
}

/** Needs the system's `ip`, as the host may have none. */
export async function checkNetworking(system: string): Promise<void> {
  for (const type of ["bridge", "veth"]) {
    await runTool(["unshare", "--net", "chroot", system, "/bin/ip", "link", "add", "type", type]).catch(() => {
      throw new Error(`The lab needs a kernel with ${type} network devices.`);
    });
  }
}

/** `delegated` is what the root of a cgroup v2 host hands to its children. */
export function cgroupProblem(all: readonly Hierarchy[], delegated: readonly string[]): string | undefined {
  // A machine's systemd mounts any hierarchy that it misses, and would then work in the host's root cgroup there.
  if (!trackingHierarchy(all)) return `The lab needs cgroup v2 mounted, at ${CGROUP_ROOT} or beside v1 at unified/.`;
  if (all.some(({ mountPoint }) => mountPoint === CGROUP_ROOT)) {
    const missing = CONTROLLERS.v2.filter((controller) => !delegated.includes(controller));
    if (missing.length === 0) return undefined;
    const cure = `echo ${missing.map((name) => `+${name}`).join(" ")} >${CGROUP_ROOT}/cgroup.subtree_control`;
    return `The lab needs more cgroup controllers, and does not change the host itself: as root, run '${cure}'.`;
  }
  const missing = CONTROLLERS.v1.filter((controller) => !all.some(({ options }) => options.includes(controller)));
  return missing.length > 0 ? `The lab needs these cgroup controllers mounted: ${missing.join(", ")}.` : undefined;
}
