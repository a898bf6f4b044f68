import { ActionFailure, defineAction, param, Unmet } from "../../../juju/index.ts";
import { configuredFlag, unitOf } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/snaps.ts";
import { systemctl } from "../../../machine/systemd.ts";
import { runApiServer } from "../api-server/server.ts";
import { nameNode } from "../cluster/cloud.ts";
import { runControllerManager, runScheduler } from "../controllers.ts";
import type { ControlPlane } from "../declarations.ts";
import { SNAPS } from "../rollout/snaps.ts";
import { awaitOtherApiServer, connectLocally, turns } from "../rollout/turns.ts";
import { preUpgradeCheck } from "./pre-upgrade-check.ts";

const DAEMONS = [
  ["api-server", "kube-apiserver", runApiServer],
  ["controller-manager", "kube-controller-manager", runControllerManager],
  ["kube-scheduler", "kube-scheduler", runScheduler],
] as const;

async function locate(context: ControlPlane) {
  const { host, need } = context;
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return undefined;
  return { name: await need(nameNode), api: await connectLocally(context) };
}

const restart = defineAction({
  description:
    "Restart this unit's API server, controller manager and scheduler in turn. It waits while the action runs on another unit, and fails at the first daemon that does not come back.",
  params: {
    force: param.boolean({
      description: "Go ahead even if that stops the last API server that is ready.",
      default: false,
    }),
  },
  reconcile: true,
  async run(context: ControlPlane, call) {
    const turn = await context.need(turns.myTurn);
    await turn.seize(call.progress);
    await turn.take(async () => {
      if (call.params.force) return;
      await awaitOtherApiServer(context).catch((error) => {
        throw error instanceof Unmet
          ? new ActionFailure(`Not restarting. ${error.message}. To insist, add force=true`)
          : error;
      });
    });
    for (const [, component, becomeReady] of DAEMONS) {
      await systemctl(context.host, "restart", unitOf(component));
      await context.need<unknown>(becomeReady);
    }
    return Object.fromEntries(DAEMONS.map(([key]) => [key, { status: "restarted" }]));
  },
});

export const upgradeActions = { "pre-upgrade-check": preUpgradeCheck, restart, upgrade: upgradeAction(SNAPS, locate) };
