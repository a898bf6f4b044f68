import { blocked } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { deployAddons, installAddonsSnap } from "./deployment.ts";
import { announceCoreDns } from "./dns.ts";
import { chooseDefaultStorage } from "./storage.ts";

export const addonSteps = [installAddonsSnap, deployAddons, announceCoreDns, chooseDefaultStorage, refuseNvidiaPlugin];

async function refuseNvidiaPlugin({ model, options }: ControlPlane): Promise<void> {
  if (!options["enable-nvidia-plugin"]) return;
  const mend = `juju config ${model.app.name} enable-nvidia-plugin=false`;
  const cause = `The NVIDIA plugin is no longer managed: use nvidia-gpu-operator, and ${mend}`;
  throw blocked(cause, { code: "retired-option", subject: "option enable-nvidia-plugin", mend, isBrief: true });
}
