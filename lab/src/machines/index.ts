/** Light machines on one host: each a set of namespaces running systemd and snapd, on a network with no way out. */
export { down, findLab, type Lab, startLab } from "./lab.ts";
export { type CommandOptions, MACHINE_ENV, type Machine } from "./machine.ts";
export { NETWORK, withPrefix } from "./network.ts";
export { SHARED_DIR } from "./power.ts";
export { checkHost } from "./preflight.ts";
export { startDaemon } from "./processes.ts";
export { type MachineSpec, parseSpec } from "./spec.ts";
export { STATE_DIR } from "./state.ts";
