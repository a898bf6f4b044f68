/** What the lab looks like from the host, read from /proc so as not to take the lab's word for it. */
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

function unlessGone(read: () => string) {
  try {
    return read();
  } catch {
    return "";
  }
}

const processes = () => readdirSync("/proc").filter((name) => /^\d+$/.test(name));
const procFile = (pid: string, name: string) => unlessGone(() => readFileSync(`/proc/${pid}/${name}`, "utf8"));

export const labProcesses = () => processes().filter((pid) => procFile(pid, "cgroup").includes(":/ck-lab/"));

export const labController = () => labProcesses().find((pid) => procFile(pid, "cmdline").includes("/controller.cjs"));

export function namespacesOf(pids = processes()) {
  const links = pids.flatMap((pid) => ["mnt", "net", "pid", "uts", "ipc"].map((kind) => `/proc/${pid}/ns/${kind}`));
  return new Set(links.map((link) => unlessGone(() => readlinkSync(link))).filter(Boolean));
}

export const labMounts = () =>
  procFile("self", "mountinfo")
    .split("\n")
    .filter((line) => line.includes("ck-lab"));

export function labCgroups() {
  const root = "/sys/fs/cgroup";
  const folders = readdirSync(root, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const hierarchies = [root, ...folders.map(({ name }) => `${root}/${name}`)];
  return hierarchies.filter((folder) => readdirSync(folder).includes("ck-lab"));
}
