import type { ControlPlane } from "../declarations.ts";
import { KEYRING_FILE, readLocalKeyring } from "./file.ts";
import { KEY_BYTES, NO_KEYS, withNewKey } from "./keyring.ts";
import { readMarker } from "./peers.ts";
import { findRival } from "./rivals.ts";
import { fetchKeyring, LABEL, readKeyring, storeKeyring } from "./secret.ts";

/** The leader makes the first key. If there have been keys and their secret is gone, it only puts back those it has. */
export async function foundKeyring(context: ControlPlane): Promise<void> {
  const { host, model, options, need, log } = context;
  const local = await need(readLocalKeyring);
  if (!local && !options["encrypt-secrets"]) return;
  if ((await need(readKeyring)) || !(await model.unit.isLeader()) || (await fetchKeyring(context))) return;

  if (local) {
    await storeKeyring(context, { ...local, epoch: 1 });
    log.warn(`Restored the ${LABEL} secret from ${KEYRING_FILE}`);
  } else if (!(await readMarker(context)) && !(await need(findRival))) {
    await storeKeyring(context, withNewKey(NO_KEYS, host.randomBytes(KEY_BYTES)));
    log.info("Created the first encryption key");
  }
}
