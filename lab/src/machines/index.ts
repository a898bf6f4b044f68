/**
 * Light machines on one host: each a set of namespaces running systemd and snapd, on a network with no way out.
 *
 *     await checkHost();
 *     const lab = findLab() ?? (await startLab(await provideSupplies({ projectRoot })));
 *     const machine = await lab.createMachine({ name: "0", hostname: "juju-0", addresses: ["10.77.0.10"] });
 *     await machine.run(["snap", "install", "kubectl", "--channel=1.34/stable", "--classic"]);
 *     await down();
 */
export type { ServiceStart } from "./journal.ts";
export { down, findLab, type Lab, startLab } from "./lab.ts";
export { type CommandOptions, type CommandResult, MACHINE_ENV, type Machine } from "./machine.ts";
export { NETWORK, parseAddress, withPrefix } from "./network.ts";
export { SHARED_DIR } from "./power.ts";
export { checkHost } from "./preflight.ts";
export { type RunningCommand, startDaemon } from "./processes.ts";
export { type MachineSpec, parseSpec } from "./spec.ts";
export { STATE_DIR } from "./state.ts";
