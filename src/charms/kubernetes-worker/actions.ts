import { doctorActionsOf } from "../../juju/doctor.ts";
import { cisBenchmark } from "../../kubernetes/cis/action.ts";
import { configuredFlag } from "../../kubernetes/component.ts";
import { drainActions } from "../../kubernetes/node/draining.ts";
import { upgradeAction } from "../../kubernetes/snaps.ts";
import { connectAsClient, nameNode, shareKubeconfig } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { SNAPS } from "./node.ts";

export const actions = {
  "cis-benchmark": cisBenchmark("node"),
  ...doctorActionsOf<Worker>(() => import("./doctor/checks.ts")),
  ...drainActions(async ({ need }: Worker) => {
    await need(shareKubeconfig);
    return need(nameNode);
  }),
  upgrade: upgradeAction(SNAPS, async ({ host, need }: Worker) => {
    if (!configuredFlag(host, "kubelet", "kubeconfig")) return undefined;
    return { name: await need(nameNode), api: await need(connectAsClient) };
  }),
};
