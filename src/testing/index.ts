export { type HarnessEvent, on, type WhichRelation } from "./harness/events.ts";
export { ActionFailed, Harness, type HarnessOptions, type HarnessResult } from "./harness/harness.ts";
export {
  type Complete,
  type GoalStateOverride,
  InconsistentState,
  type OutputState,
  type RelationState,
  type SecretState,
  type State,
  type StatusState,
} from "./harness/state.ts";
export type { FakePackage } from "./host/apt.ts";
export { VirtualClock } from "./host/clock.ts";
export type { CommandCall, CommandHandler, CommandResult } from "./host/command.ts";
export { type Activity, type Effect, Killed } from "./host/effects.ts";
export { FakeHost, type FakeHostOptions, type RequestHandler } from "./host/fake-host.ts";
export type { FakeFiles } from "./host/files.ts";
export type { KeySource } from "./host/keys.ts";
export { type FakeSnapd, fakeSnapFile, type SnapStore, type StoreSnap } from "./host/snapd.ts";
export type { FakeDaemon, FakeSystemd, UnitState } from "./host/systemd.ts";
export type { Removal } from "./juju/controller.ts";
export type { Force } from "./juju/force.ts";
export * from "./juju/index.ts";
export type { ScriptedUnits } from "./juju/scripted.ts";
export type { Config, Data, Power, RelationEventKind, Role, SecretMetadata, Status } from "./juju/state.ts";
export type { NewStorageOptions } from "./juju/storage.ts";
export type { UserSecretOptions } from "./juju/user-secrets.ts";
export type { Views } from "./juju/views.ts";
export type { LogLine, Report } from "./model/execute.ts";
export type { CloudOptions } from "./model/fake-cloud.ts";
export { type SettleOptions, TestModel, type TestModelOptions, type TraceEntry } from "./model/test-model.ts";
