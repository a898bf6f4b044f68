import * as v from "valibot";
import { blocked, maintenance } from "../../../juju/index.ts";
import { kubeconfigFile } from "../../../kubernetes/kubeconfig.ts";
import { ensureAbsent, ensureFile } from "../../../machine/files.ts";
import { oneLine } from "../../../machine/messages.ts";
import { poll } from "../../../machine/poll.ts";
import { StoredRecord } from "../../../machine/record.ts";
import { haveSnapd } from "../../../machine/snaps.ts";
import { obtainOwnAccess } from "../credentials/own.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADDONS_SNAP } from "./snap.ts";

export type SnapSettings = Readonly<Record<string, string | boolean>>;

const COMMAND = `/snap/bin/${ADDONS_SNAP}.apply`;
/** Where the strictly confined snap can read it. */
const KUBECONFIG = `/root/snap/${ADDONS_SNAP}/common/kubeconfig`;

const RUN = { timeoutMs: 3 * 60_000 };
/** Outlasts what a new API server or a new token may need. */
const PATIENCE_MS = 20_000;
/** After a failure, so that a burst of hooks does not pay for one run each. */
const PAUSE_MS = 60_000;

const failure = v.object({ inputs: v.string(), reason: v.string(), atMs: v.number() });

/** The snap applies the add-ons that are switched on, and deletes the others. Stops the step if that fails. */
export async function runAddonsSnap(context: ControlPlane, settings: SnapSettings, inputs: string): Promise<void> {
  const { host, model } = context;
  const record = new StoredRecord(host.files, `${model.stateDir}/addons-failure.json`, 1, failure);
  const last = record.read();
  const isRetry = last?.inputs === inputs;
  const now = () => host.clock.now().getTime();
  if (isRetry && Math.abs(now() - last.atMs) < PAUSE_MS) throw cannotDeploy(last.reason);

  const reason = await attempt(context, settings, isRetry ? 0 : PATIENCE_MS);
  if (reason === undefined) return record.remove();
  record.write({ inputs, reason, atMs: now() });
  throw cannotDeploy(reason);
}

const cannotDeploy = (reason: string) => blocked(`Cannot deploy the add-ons: ${reason}`);

/** Resolves to the reason if it fails. */
async function attempt(
  { host, model, need }: ControlPlane,
  settings: SnapSettings,
  patienceMs: number,
): Promise<string | undefined> {
  const { admin } = await need(obtainOwnAccess);
  await model.unit.setStatus(maintenance("Deploying the add-ons"));
  const pairs = Object.entries({ ...settings, kubeconfig: KUBECONFIG }).map(([key, value]) => `${key}=${value}`);
  await haveSnapd(`configure the ${ADDONS_SNAP} snap`, host, ["set", ADDONS_SNAP, ...pairs]);

  let reason: string | undefined;
  ensureFile(host.files, kubeconfigFile(KUBECONFIG, "admin", admin));
  await poll(host.clock, patienceMs, async () => {
    const { code, stderr } = await host.run(COMMAND, [], RUN);
    reason = code === 0 ? undefined : oneLine(stderr) || `${COMMAND} exited with ${code}`;
    return code === 0;
  });
  ensureAbsent(host.files, KUBECONFIG);
  return reason;
}
