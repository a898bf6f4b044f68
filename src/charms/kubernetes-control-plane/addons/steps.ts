import { blocked, type Step } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { deployAddons } from "./deployment.ts";
import { announceCoreDns } from "./dns.ts";
import { installAddonsSnap } from "./snap.ts";
import { chooseDefaultStorage } from "./storage.ts";

async function refuseNvidiaPlugin({ model, options }: ControlPlane): Promise<void> {
  if (!options["enable-nvidia-plugin"]) return;
  throw blocked(
    `The NVIDIA plugin is no longer managed: use nvidia-gpu-operator, and juju config ${model.app.name} enable-nvidia-plugin=false`,
  );
}

export const addonSteps: readonly Step<ControlPlane>[] = [
  installAddonsSnap,
  deployAddons,
  announceCoreDns,
  chooseDefaultStorage,
  refuseNvidiaPlugin,
];
