/** The API server's side of encryption. It takes one config: that of `encrypt-secrets`, or else Vault's. */
import { blocked, waiting } from "../../../juju/index.ts";
import { hasApiServer } from "../../../kubernetes/component.ts";
import { type Arguments, valueIn } from "../../../kubernetes/settings/extra.ts";
import { ensureAbsent } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { isPurged } from "./history.ts";
import { KEYRING_FILE, PLAIN, toFile, withWriterAlone } from "./keyring.ts";
import { chooseKeyring, findRival, makingWay, wantsEncryption } from "./keyring-secret.ts";
import { about, FLAG, isNewCluster } from "./state.ts";
import { CONFIG } from "./vault-key.ts";
import { holdKey, retireVaultKey, waitingForReaders } from "./vault-stages.ts";

/**
 * Undefined if Secrets are not encrypted. The API server has to `need` it: that makes the keys a fact, which no rollback
 * of its options takes away. A cluster that has either kind from the start stores nothing plain, not even its first tokens.
 * `files` are written as the API server restarts, and `reads` are in place already.
 */
export async function prepareEncryption(context: ControlPlane) {
  const { host, need } = context;
  const keyring = await need(chooseKeyring);
  const isDue = (await need(wantsEncryption)) && (keyring?.writer ?? PLAIN) === PLAIN;
  if (isDue && (await isNewCluster(context)) && !(await need(findRival)))
    throw waiting("Waiting for the leader to turn encryption on", about("no-key"));
  if (keyring) {
    const file = toFile((await isPurged(context, keyring)) ? withWriterAlone(keyring) : keyring);
    return { path: KEYRING_FILE, files: [file], reads: [] };
  }

  const held = await need(holdKey);
  if (held?.stage === "reading" && !hasApiServer(host)) throw await waitingForReaders(context);
  return held && { path: CONFIG, files: [], reads: [CONFIG] };
}

/** The API server goes on with its last good options, for as long as Secrets need the charm's config. */
export async function refuseOwnConfig({ need }: ControlPlane, extraArgs: Arguments): Promise<void> {
  const path = (await need(prepareEncryption))?.path;
  if (!path || (valueIn(extraArgs, FLAG) ?? path) === path) return;
  if (path === KEYRING_FILE && !(await need(wantsEncryption))) throw makingWay(`${FLAG} in api-extra-args`);
  const cause = `Secrets are encrypted with the charm's key: take ${FLAG} out of api-extra-args`;
  throw blocked(cause, { code: "invalid-option" });
}

export async function retireEncryption(context: ControlPlane): Promise<void> {
  ensureAbsent(context.host.files, KEYRING_FILE);
  await retireVaultKey(context);
}
