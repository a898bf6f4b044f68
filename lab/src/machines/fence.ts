/** What keeps a machine's root from harming the host by accident. They share one kernel, so it stops no attacker. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { runTool } from "../supplies/tools.ts";
import { foldersOf, trackingFolder } from "./cgroups.ts";

/** Powers over the host's kernel, as `setpriv` takes them away. runc needs the rest, CAP_AUDIT_WRITE included. */
export const DROPPED_CAPABILITIES = [
  ...["sys_boot", "sys_module", "sys_rawio", "sys_time", "sys_pacct", "wake_alarm", "block_suspend"],
  ...["syslog", "audit_control", "audit_read", "mac_admin", "mac_override"],
  // With these a daemon would go before the host's processes for the CPU, and after them for the OOM killer.
  ...["sys_nice", "sys_resource"],
]
  .map((name) => `-${name}`)
  .join();

/** The most that the lab as a whole may have of the host's memory, and of its process ids. */
const SHARE = 3 / 4;

const kernelLimit = (name: string) => Number(readFileSync(`/proc/sys/kernel/${name}`, "utf8"));

/** Fences the lab's top cgroup, which no machine can see. `program` is lab/fence, compiled. */
export async function raiseFence(program: string): Promise<void> {
  const limits = {
    "memory.max": totalmem(),
    "memory.limit_in_bytes": totalmem(),
    "pids.max": Math.min(kernelLimit("pid_max"), kernelLimit("threads-max")),
  };
  for (const [name, whole] of Object.entries(limits)) {
    const files = foldersOf().map((folder) => join(folder, name));
    for (const file of files.filter(existsSync)) writeFileSync(file, String(Math.floor(whole * SHARE)));
  }
  await runTool([program, trackingFolder()]);
}
