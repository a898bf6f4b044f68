/** The two ways to a cluster that are compared. Each starts on an empty model, so both wait for their machines. */
import { join } from "node:path";
import { WORKER } from "../../lab/src/names.ts";
import { runCommand } from "../../lab/src/scripting.ts";
import { writeCharm } from "../../lab/src/shell-charm.ts";
import { juju } from "../lab.ts";

export interface Contender {
  /** They may return before the cluster or the node is up. */
  deploy(): Promise<unknown>;
  addWorker(): Promise<unknown>;
  readonly kubectlFlags: readonly string[];
}

export const charms: Contender = {
  deploy: () => juju("deploy", "./bundles/core.yaml"),
  addWorker: () => juju("add-unit", WORKER),
  kubectlFlags: [],
};

const EMPTY_CHARM = {
  "metadata.yaml": { name: "plain", summary: "Holds a machine", description: "Holds a machine" },
  "manifest.yaml": { bases: [{ name: "ubuntu", channel: "24.04", architectures: ["amd64", "arm64"] }] },
  dispatch: '#!/bin/sh\n[ "$JUJU_HOOK_NAME" != start ] || status-set active\n',
};

export async function plainScript(folder: string): Promise<Contender> {
  const charm = await writeCharm(join(folder, "plain.charm"), EMPTY_CHARM);
  const script = (part: string) => runCommand("bench/deploy/plain.sh", [folder, part]);
  return {
    deploy: () => juju("deploy", charm, "-n", "5").then(() => script("cluster")),
    addWorker: () => juju("add-unit", "plain").then(() => script("worker")),
    kubectlFlags: [`--kubeconfig=${join(folder, "kubeconfig")}`],
  };
}
