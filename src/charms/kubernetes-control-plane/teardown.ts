import { blocked, isDismantled, mayBeLast } from "../../juju/index.ts";
import { unitOf } from "../../kubernetes/component.ts";
import { retireDaemon } from "../../machine/daemon.ts";
import { ensureAbsent } from "../../machine/files.ts";
import { removeProgram } from "../../machine/program.ts";
import { DOCUMENTS } from "./api-server/access.ts";
import { DRAIN_SCRIPT, drainDropIn } from "./api-server/draining.ts";
import type { ControlPlane } from "./declarations.ts";
import { isDormant } from "./encryption/keyring.ts";
import { fetchKeyring, readLocalKeyring } from "./encryption/keyring-secret.ts";
import {
  ADMIN_KUBECONFIG,
  CLIENT_SIGNER,
  CONTROLLER_MANAGER_KUBECONFIG,
  ETCD_TLS,
  SCHEDULER_KUBECONFIG,
  SIGNING_KEY,
  VERIFYING_KEYS,
  WEBHOOK_HOME,
} from "./paths.ts";
import { isRecoverable } from "./recovery/seal.ts";
import { COMPONENTS } from "./rollout/snaps.ts";
import { WEBHOOK, WEBHOOK_UNIT } from "./webhook/access.ts";

/** The keys of `encrypt-secrets` outlast every unit, but not the application, and the Secrets in etcd need them. */
export async function keepKeysForEtcd(context: ControlPlane): Promise<void> {
  const { model } = context;
  if (!(await mayBeLast(model)) || (await isDismantled(model, ["etcd"], ["certificates"]))) return;
  const keyring = (await fetchKeyring(context)) ?? readLocalKeyring(context);
  if (!keyring || isDormant(keyring) || (await isRecoverable(context))) return;
  const cure = "add a unit, or run get-recovery-key";
  const cause = `the encryption keys go with this application, and etcd's Secrets need them: ${cure}`;
  throw blocked(cause, { mend: `juju add-unit ${model.app.name}` });
}

export async function retireControlPlane({ host }: ControlPlane): Promise<void> {
  for (const name of COMPONENTS.toReversed()) await retireDaemon(host, unitOf(name));
  await removeProgram(host, WEBHOOK, WEBHOOK_UNIT);
  const kubeconfigs = [CONTROLLER_MANAGER_KUBECONFIG, SCHEDULER_KUBECONFIG, ADMIN_KUBECONFIG];
  ensureAbsent(
    host.files,
    SIGNING_KEY,
    VERIFYING_KEYS,
    ETCD_TLS,
    CLIENT_SIGNER.key,
    WEBHOOK_HOME,
    ...kubeconfigs,
    ...Object.values(DOCUMENTS),
  );
  ensureAbsent(host.files, drainDropIn([]).path, DRAIN_SCRIPT);
}
