/// <reference types="node" preserve="true" />
// The package's main export: the charm library, with the helpers for a machine and its addresses.

export { checkService } from "./juju/doctor/daemons.ts";
export type { Check, Checks, Exam } from "./juju/doctor/exam.ts";
export type { Advice, Fault } from "./juju/doctor/fault.ts";
export * from "./juju/index.ts";
export { installPackages } from "./machine/apt.ts";
export { runTo, SetupError } from "./machine/command.ts";
export { type Daemon, ensureDaemon, KeepsStopping, RolledBack, retireDaemon } from "./machine/daemon.ts";
export {
  type DirectorySpec,
  EXECUTABLE,
  ensureAbsent,
  ensureDirectory,
  ensureFile,
  ensureLink,
  type FileSpec,
  PRIVATE,
  PUBLIC,
} from "./machine/files.ts";
export * from "./machine/host.ts";
export { tryRequest } from "./machine/http.ts";
export { poll } from "./machine/poll.ts";
export type { Probe } from "./machine/probe.ts";
export { type Program, programDaemon, removeProgram } from "./machine/program.ts";
export type { StoredRecord } from "./machine/record.ts";
export {
  type InstalledSnap,
  installedSnap,
  installSnap,
  parseChannel,
  type Snap,
  type SnapFile,
  setSnapOption,
  sideloadSnap,
  snapFile,
  surveySnap,
  versionInStore,
} from "./machine/snaps.ts";
export { ensureSysctl, type KernelParameters } from "./machine/sysctl.ts";
export {
  activeState,
  alwaysRestart,
  dropIn,
  type Line as UnitLine,
  systemctl,
  type UnitSections,
  type UnitValue,
  unitFile,
  type Verb as SystemctlVerb,
} from "./machine/systemd.ts";
export { ensureUser } from "./machine/users.ts";
export { type Address, type AddressKind, isIp, kindOf, parseAddress, readAddress } from "./net/address.ts";
export { type Cidr, parseCidr, readCidr } from "./net/cidr.ts";
export { httpsUrl, httpUrl, isPort, joinHostPort, onLoopback, type Server } from "./net/url.ts";
