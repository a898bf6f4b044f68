/** The network namespace that holds the bridge. Nothing joins it to the host's. */
import { join } from "node:path";
import { runTool } from "../supplies/tools.ts";
import { createGroup, foldersOf, membersOf, words } from "./cgroups.ts";
import { cableOf, NETWORK, withPrefix } from "./network.ts";
import { type Command, inCgroups, script, startDaemon } from "./processes.ts";
import { STATE_DIR } from "./state.ts";

export function startSwitch(system: string): Promise<void> {
  const log = join(STATE_DIR, "switch.log");
  const addresses = Object.values(NETWORK).map(({ gateway }) => withPrefix(gateway));
  createGroup("switch");
  return startDaemon({
    description: "the lab's switch",
    group: "switch",
    argv: ["unshare", "--net", script("switch"), system, ...addresses],
    log,
    isReady: () => words(log).at(-1) === "ready",
  });
}

export function findSwitch(): number | undefined {
  return membersOf("switch")[0];
}

export function switchPid(): number {
  const pid = findSwitch();
  if (!pid) throw new Error('The lab\'s switch is not running. Run "labctl down", then "labctl up".');
  return pid;
}

export function onSwitch(argv: readonly string[]): Command {
  return inCgroups(foldersOf("host"), ["nsenter", "--target", String(switchPid()), "--net", "--", ...argv]);
}

/** Removes a machine's cable, if it has one. */
export async function unplug(machine: string, system: string): Promise<void> {
  const pid = findSwitch();
  const { port } = cableOf(machine);
  const isPlugged = () => words(`/proc/${pid}/net/dev`).includes(`${port}:`);
  if (!pid || !isPlugged()) return;
  await runTool(onSwitch(["chroot", system, "/bin/ip", "link", "delete", port])).catch((error: unknown) => {
    // The kernel removes the cable of a machine that died, in its own time.
    if (isPlugged()) throw error;
  });
}
