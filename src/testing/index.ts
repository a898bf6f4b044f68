export { type HarnessEvent, on } from "./harness/events.ts";
export { ActionFailed, Harness, type HarnessOptions, type HarnessResult } from "./harness/harness.ts";
export {
  InconsistentState,
  type OutputState,
  type RelationState,
  type SecretState,
  type State,
} from "./harness/state.ts";
export type { FakePackage } from "./host/apt.ts";
export { VirtualClock } from "./host/clock.ts";
export type { CommandHandler } from "./host/command.ts";
export { type Activity, type Effect, Killed } from "./host/effects.ts";
export { FakeHost, type FakeHostOptions, type RequestHandler } from "./host/fake-host.ts";
export { fakeSnapFile, type SnapStore, type StoreSnap } from "./host/snapd.ts";
export type { FakeDaemon } from "./host/systemd.ts";
export * from "./juju/index.ts";
export type { LogLine } from "./model/execute.ts";
export { type SettleOptions, TestModel, type TestModelOptions, type TraceEntry } from "./model/test-model.ts";
