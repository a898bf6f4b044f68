import { defineAction } from "../../../juju/index.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { systemctl } from "../../../machine/systemd.ts";
import { runApiServer } from "../api-server.ts";
import { runControllerManager, runScheduler } from "../controllers.ts";
import type { ControlPlane } from "../declarations.ts";

const DAEMONS = [
  ["api-server", "kube-apiserver", runApiServer],
  ["controller-manager", "kube-controller-manager", runControllerManager],
  ["kube-scheduler", "kube-scheduler", runScheduler],
] as const;

export const restart = defineAction({
  description:
    "Restart this unit's API server, controller manager and scheduler in turn. It fails at the first that does not come back.",
  reconcile: true,
  async run({ host, need }: ControlPlane) {
    for (const [, component, becomeReady] of DAEMONS) {
      await systemctl(host, "restart", unitOf(component));
      await need<unknown>(becomeReady);
    }
    return Object.fromEntries(DAEMONS.map(([key]) => [key, { status: "restarted" }]));
  },
});
