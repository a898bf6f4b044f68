import { ActionFailure } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { upgradeAction } from "../../../kubernetes/upgrade.ts";
import type { ControlPlane } from "../declarations.ts";
import { nameNode } from "../identity.ts";
import { SNAPS } from "../install.ts";
import { isInService, objectionToStopping } from "../rolling.ts";
import { connectLocally, restartAlone } from "./alone.ts";

async function locate({ host, need }: ControlPlane) {
  if (!configuredFlag(host, "kube-apiserver", "etcd-servers")) return undefined;
  return { name: await need(nameNode), api: await need(connectLocally) };
}

export const upgrade = upgradeAction(SNAPS, locate, (context: ControlPlane, call, moveSnaps) =>
  restartAlone(context, call, async () => {
    const objection = !call.params.force && (await isInService(context)) && (await objectionToStopping(context));
    if (objection) throw new ActionFailure(`Not upgrading, since ${objection}. To insist, add force=true`);
    await moveSnaps();
  }),
);
