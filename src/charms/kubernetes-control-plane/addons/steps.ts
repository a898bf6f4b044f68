import type { Step } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";

export const addonSteps: readonly Step<ControlPlane>[] = [];
