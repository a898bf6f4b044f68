/** The actions that restart or upgrade one unit. */
import { defineAction, param, unlessForced } from "../../../juju/index.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/node/snaps.ts";
import { systemctl } from "../../../machine/systemd.ts";
import { runApiServer } from "../api-server/server.ts";
import { runControllerManager, runScheduler } from "../controllers.ts";
import type { ControlPlane } from "../declarations.ts";
import { SNAPS } from "../rollout/snaps.ts";
import { awaitOtherApiServer, connectLocally, turns } from "../rollout/turns.ts";

const DAEMONS = [
  ["api-server", "kube-apiserver", runApiServer],
  ["controller-manager", "kube-controller-manager", runControllerManager],
  ["kube-scheduler", "kube-scheduler", runScheduler],
] as const;

const restart = defineAction({
  description:
    "Restart this unit's API server, controller manager and scheduler in turn. It waits while the action runs on another unit, and fails at the first daemon that does not come back.",
  params: {
    force: param.flag("Go ahead even if that stops the last API server that is ready, or etcd takes no writes."),
  },
  reconcile: true,
  async run(context: ControlPlane, call) {
    const turn = await context.need(turns.myTurn);
    await turn.seize(call.progress, { force: call.params.force });
    await turn.take(() => unlessForced(call.params.force, "restarting", () => awaitOtherApiServer(context)));
    for (const [, component, becomeReady] of DAEMONS) {
      await systemctl(context.host, "restart", unitOf(component));
      await context.need<unknown>(becomeReady);
    }
    return Object.fromEntries(DAEMONS.map(([key]) => [key, { status: "restarted" }]));
  },
});

export const unitActions = { restart, upgrade: upgradeAction(SNAPS, connectLocally) };
