import type { Step } from "../../../juju/index.ts";
import type { Worker } from "../declarations.ts";

export const ingressSteps: readonly Step<Worker>[] = [];
