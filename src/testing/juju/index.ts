export type { DeployOptions } from "./applications.ts";
export { Controller } from "./controller.ts";
export type {
  ActionResults,
  ControllerOptions,
  Driver,
  Execution,
  LogEntry,
  MachineSpec,
  Outcome,
  ReadFile,
  RunRecord,
  StorageInstance,
  Task,
} from "./driver.ts";
export { JujuError } from "./errors.ts";
export type { FireOptions } from "./jobs.ts";
export type { Placement } from "./placement.ts";
export type { RefreshOptions } from "./refresh.ts";
export type { Script, Telling } from "./scripted.ts";
export type { StorageDirective } from "./state.ts";
export { parseSize } from "./storage.ts";
export { hookToolNames } from "./tools/index.ts";
export type {
  ApplicationView,
  MachineView,
  RelationEndView,
  RelationView,
  SecretDetails,
  SecretView,
  StorageView,
  UnitView,
} from "./views.ts";
