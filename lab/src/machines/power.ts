import { existsSync, readFileSync } from "node:fs";
import { isIPv4, isIPv6 } from "node:net";
import { join } from "node:path";
import { createGroup, entrancesOf, foldersOf, type Group, hierarchies, membersOf, removeGroup } from "./cgroups.ts";
import { DROPPED_CAPABILITIES } from "./fence.ts";
import { cableOf, gatewaysFor, withPrefix } from "./network.ts";
import { type Command, inCgroups, script, startDaemon } from "./processes.ts";
import { type LabRecord, type MachineRecord, machineDir } from "./state.ts";
import { switchPid, unplug } from "./switch.ts";
import { unlessGone } from "./waiting.ts";

/** Where a machine sees its `sharedDir`. */
export const SHARED_DIR = "/var/lib/juju";

/** The folders of a machine's state that it sees directly. containerd's overlays cannot sit on another overlay. */
export const PLAIN_FOLDERS = { shared: SHARED_DIR, containerd: "/var/lib/containerd" };

function groupOf(name: string): Group {
  return `machine-${name}`;
}

/** The host's id for a machine's systemd, if it is running. */
export function findInit(name: string): number | undefined {
  return membersOf(groupOf(name), "init.scope").find((pid) =>
    /^NSpid:.*\t1$/m.test(unlessGone(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? ""),
  );
}

/** Returns once the machine's systemd answers. */
export async function boot(lab: LabRecord, machine: MachineRecord): Promise<void> {
  const { name, hostname, addresses } = machine;
  const folder = machineDir(name);
  const { port, mac } = cableOf(name);
  const own = Object.entries(PLAIN_FOLDERS).map(([part, target]) => ["rw", join(folder, part), target]);
  const binds = lab.binds.map(({ source, target }) => ["ro", source, target]);
  const cgroups = hierarchies().map(({ type, mountPoint, options }) => [type, mountPoint, ["rw", ...options].join()]);

  createGroup(groupOf(name));
  await startDaemon({
    description: `machine ${name}`,
    // The parent stays outside: under cgroup v2, a process beside systemd would stop it from using any controller.
    group: "host",
    argv: [
      ...["unshare", "--net", script("plug"), script("enclose")],
      ...inCgroups(foldersOf(groupOf(name)), ["unshare", "--cgroup", script("boot")]),
    ],
    env: {
      SYSTEM: lab.system,
      SWITCH_PID: String(switchPid()),
      PORT: port,
      MAC: mac,
      // Linux prefers the first IPv4 address that it was given, but the last IPv6 one.
      ADDRESSES: [...addresses.filter(isIPv4), ...addresses.filter(isIPv6).reverse()].map(withPrefix).join(" "),
      GATEWAYS: gatewaysFor(addresses).join(" "),
      MACHINE: folder,
      MACHINE_HOSTNAME: hostname,
      LAYERS: [...lab.layers, lab.system].join(":"),
      CGROUPS: table(cgroups),
      BINDS: table([...own, ...binds]),
      CAPABILITIES: DROPPED_CAPABILITIES,
    },
    log: join(folder, "boot.log"),
    isReady() {
      const init = findInit(name);
      return init !== undefined && existsSync(`/proc/${init}/root/run/systemd/private`);
    },
  });
}

function table(rows: string[][]): string {
  return rows.map((row) => row.join("\t")).join("\n");
}

/** The link goes first, so that peers get silence rather than the resets of dying processes. */
export async function cutPower(lab: LabRecord, name: string): Promise<void> {
  await unplug(name, lab.system);
  await removeGroup(groupOf(name));
}

/** The host command that runs `argv` in a machine, with exactly `env`. */
export function inMachine(name: string, argv: readonly string[], env: Record<string, string>, cwd: string): Command {
  const init = findInit(name);
  if (!init) throw new Error(`Machine ${name} is powered off.`);
  const namespaces = ["--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd"];
  const variables = Object.entries(env).map(([key, value]) => `${key}=${value}`);
  return inCgroups(entrancesOf(groupOf(name)), [
    ...["nsenter", "--target", String(init), ...namespaces],
    ...["/usr/bin/env", "--ignore-environment", "--chdir", cwd, "--", ...variables],
    ...["/usr/bin/setpriv", "--bounding-set", DROPPED_CAPABILITIES, "--", ...argv],
  ]);
}
