import { blocked, maintenance } from "../../../juju/index.ts";
import { minorOf } from "../../../kubernetes/snaps.ts";
import {
  inspectSnapFile,
  installedSnap,
  installSnap,
  sideloadSnap,
  snapFile,
  surveySnap,
} from "../../../machine/snaps.ts";
import type { ControlPlane } from "../declarations.ts";
import { installSnaps } from "../rollout/snaps.ts";

export const ADDONS_SNAP = "cdk-addons";

/**
 * Every unit has the snap, so that a new leader needs no store. It follows the Kubernetes that is installed rather than
 * the `channel` option, and so waits for the `upgrade` action.
 */
export async function installAddonsSnap({ host, model, options, need }: ControlPlane): Promise<void> {
  await need(installSnaps);
  const kubernetes = installedSnap(host, "kube-apiserver");
  const minor = minorOf(kubernetes?.version ?? "");
  const channel = `${minor}/${kubernetes?.channel?.split("/")[1] ?? "stable"}`;
  const path = await model.resource(ADDONS_SNAP);
  const file = path ? snapFile(host, path) : undefined;

  const installed = await surveySnap(host, ADDONS_SNAP);
  if (installed?.channel === (file?.source ?? channel)) return;
  const isWanted =
    options["dns-provider"] !== "none" || options["enable-dashboard-addons"] || options["enable-metrics"];
  if (!installed && !isWanted) return;

  const held = file && (await inspectSnapFile(host, file));
  if (held?.name === ADDONS_SNAP && minorOf(held.version) !== minor) {
    throw blocked(`Resource ${ADDONS_SNAP} is ${held.version}: attach one for Kubernetes ${minor}, or upgrade that`);
  }
  await model.unit.setStatus(maintenance(`Installing ${ADDONS_SNAP}`));
  await (file ? sideloadSnap(host, { name: ADDONS_SNAP }, file) : installSnap(host, { name: ADDONS_SNAP }, channel));
}
