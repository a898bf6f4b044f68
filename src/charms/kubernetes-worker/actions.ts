import { cisBenchmark } from "../../kubernetes/cis/index.ts";
import { configuredFlag } from "../../kubernetes/component.ts";
import { drainActions } from "../../kubernetes/node/draining.ts";
import { upgradeAction } from "../../kubernetes/upgrade.ts";
import { connectAsClient, shareKubeconfig } from "./credentials.ts";
import type { Worker } from "./declarations.ts";
import { doctorActions } from "./doctor.ts";
import { nameNode } from "./identity.ts";
import { SNAPS } from "./node.ts";

export const actions = {
  "cis-benchmark": cisBenchmark("node"),
  ...doctorActions,
  ...drainActions(async ({ need }: Worker) => {
    await need(shareKubeconfig);
    return need(nameNode);
  }),
  upgrade: upgradeAction(SNAPS, async ({ host, need }: Worker) => {
    if (!configuredFlag(host, "kubelet", "kubeconfig")) return undefined;
    return { name: await need(nameNode), api: await need(connectAsClient) };
  }),
};
