export type { DeployOptions, Placement } from "./applications.ts";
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
  Task,
} from "./driver.ts";
export { JujuError } from "./errors.ts";
export type { FireOptions } from "./jobs.ts";
export type { RefreshOptions } from "./refresh.ts";
export type { Script, Telling } from "./scripted.ts";
export { hookToolNames } from "./tools/index.ts";
export type { ApplicationView, MachineView, RelationEndView, RelationView, SecretView, UnitView } from "./views.ts";
