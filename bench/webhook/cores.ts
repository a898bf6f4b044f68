import { readFile } from "node:fs/promises";
import { execa } from "execa";

/** Returns a core for the webhook, and moves this process, which makes the load, onto the others if there are any. */
export async function setAsideCore(): Promise<number> {
  const list = /Cpus_allowed_list:\s*(\S+)/.exec(await readFile("/proc/self/status", "utf8"))?.[1] ?? "";
  const [core = 0, ...others] = list.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  });
  if (others.length > 0) await execa("taskset", ["--all-tasks", "--pid", "--cpu-list", `${others}`, `${process.pid}`]);
  return core;
}
