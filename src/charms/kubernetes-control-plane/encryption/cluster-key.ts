import { blocked, waiting } from "../../../juju/index.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { ALPHANUMERIC, randomText } from "../../../machine/random.ts";
import type { ControlPlane } from "../declarations.ts";
import { explained, obtainAccess } from "./access.ts";
import { claimForApplication, readAgreement } from "./agreement.ts";
import { idOf, isKey, KEY_ENTRY, KEY_FIELD } from "./key.ts";
import { hadConfig, lastConfirmed, readLocalConfig } from "./local.ts";
import { type VaultAccess, VaultStore } from "./vault.ts";

export interface ConfirmedKey {
  readonly key: string;
  readonly access: VaultAccess;
  /** Whether it turned out to be one that the Python charm made. Those are in use from the start. */
  readonly isPythons: boolean;
}

const proposalEntry = (keyId: string) => `kv/proposals/${keyId}`;

/** The cluster's key. Vault is asked only if this unit lacks it, or has yet to see that its present access leads to it. */
export async function confirmKey(context: ControlPlane): Promise<ConfirmedKey> {
  const { host, model, need } = context;
  const access = await need(obtainAccess);
  const local = await need(readLocalConfig);
  const last = lastConfirmed(context).read();
  if (local?.key && fingerprint(local.keyId, access) === fingerprint(last?.keyId, last?.access)) {
    return { key: local.key, access, isPythons: false };
  }

  const agreement = await need(readAgreement);
  const keyId = local?.keyId ?? agreement.keyId ?? last?.keyId;
  const place = `${access.backend}/${KEY_ENTRY}`;
  return explained(async () => {
    const vault = await VaultStore.signIn(host, access);
    let entry = await vault.read(KEY_ENTRY);
    if (entry?.[KEY_FIELD] === undefined) {
      if (!local?.key && (keyId || agreement.isWriting || hadConfig(host.files))) {
        throw blocked(`Vault lacks the key of the Secrets: restore ${place}, or relate the Vault that has it`);
      }
      await vault.write(KEY_ENTRY, { ...entry, [KEY_FIELD]: local?.key ?? (await chooseKey(context, vault)) });
      context.log.info("Stored the encryption key in Vault");
      entry = await vault.read(KEY_ENTRY);
    }
    const key = entry?.[KEY_FIELD];
    if (!isKey(key) || (keyId && keyId !== idOf(key))) {
      throw blocked(`Vault's ${KEY_FIELD} is not the key of the Secrets: restore ${place}`);
    }
    for (const form of [key, btoa(key)]) model.conceal(form);
    return { key, access, isPythons: !keyId && !(await vault.read(proposalEntry(idOf(key)))) };
  });
}

/**
 * Vault cannot refuse a second leader's write, but Juju refuses its commit. So a new key is first put aside, and only
 * the one that a committed hook has named goes where units look. Whoever writes there writes the same.
 */
async function chooseKey(context: ControlPlane, vault: VaultStore): Promise<unknown> {
  const { host, model, need } = context;
  if (await model.unit.isLeader()) {
    const { proposal } = await need(readAgreement);
    const proposed = proposal && (await vault.read(proposalEntry(proposal)))?.[KEY_FIELD];
    if (proposed) return proposed;

    const key = randomText(host, 32, ALPHANUMERIC);
    await vault.write(proposalEntry(idOf(key)), { [KEY_FIELD]: key });
    await claimForApplication(context, { keyId: idOf(key), stage: "proposed" });
  }
  throw waiting("Waiting for the leader to make the encryption key");
}
