import { blocked, waiting } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { KEYRING_FILE, readLocalKeyring } from "./file.ts";
import { holdsAll, isDormant, type Keyring } from "./keyring.ts";
import { readMarker } from "./peers.ts";
import { findRival } from "./rivals.ts";
import { LABEL, readKeyring } from "./secret.ts";

/**
 * The keyring that this unit's API server is to run on, if any. Against Vault or another config, whichever Secrets may
 * already depend on stays in force, and the other is refused.
 */
export async function chooseKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { options, need, report } = context;
  const keyring = await findKeyring(context);
  if (!keyring && !options["encrypt-secrets"]) return undefined;
  const rival = await need(findRival);
  if (!rival && !keyring) report(waiting("Waiting for the leader to make the encryption key"));
  if (!rival) return keyring;

  if (keyring && !isDormant(keyring)) {
    const cure = "take it away, or set the option to false and let them be decrypted";
    report(blocked(`Secrets are encrypted by encrypt-secrets, so ${rival} is not used: ${cure}`));
    return keyring;
  }
  if (options["encrypt-secrets"]) report(blocked(`encrypt-secrets cannot be used with ${rival}: set it to false`));
  return undefined;
}

/** The secret's. If that is missing or damaged, a unit that has keys goes on with those. */
async function findKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { need, want, report } = context;
  const local = await need(readLocalKeyring);
  const stored = await (local ? want(readKeyring) : need(readKeyring));
  if (stored && !holdsAll(stored, local?.keys ?? [])) {
    const cure = "if it is another cluster's, move it away";
    throw blocked(`${KEYRING_FILE} has a key that the ${LABEL} secret lacks: ${cure}`);
  }
  if (stored) return stored;

  if (local) report(waiting(`Waiting for the leader to restore the ${LABEL} secret`));
  else if ((await readMarker(context)) && !(await need(findRival)))
    throw blocked(`The ${LABEL} secret is missing: put a copy of ${KEYRING_FILE} on the leader`);
  return local;
}
