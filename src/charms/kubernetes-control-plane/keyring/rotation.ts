import { ActionFailure, defineAction, requireLeader } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { chooseKeyring } from "./choosing.ts";
import { KEY_BYTES, wantedWriter, withNewKey } from "./keyring.ts";
import { findRival } from "./rivals.ts";
import { fetchKeyring, readKeyring, storeKeyring } from "./secret.ts";

/** It only adds a key. The steps do the rest, in the hooks that follow. */
export const rotateEncryptionKey = defineAction({
  description:
    "Add a key for `encrypt-secrets`. Once every API server has it, all Secrets are encrypted with it; the leader's status shows the progress. Old keys stay, for etcd snapshots. Run it on the leader.",
  reconcile: true,

  async run(context: ControlPlane) {
    const { host, options, need } = context;
    await requireLeader(context);
    const inUse = await need(chooseKeyring);
    const rival = !inUse && (await need(findRival));
    if (rival) throw new ActionFailure(`It rotates only the key of encrypt-secrets, and this cluster has ${rival}`);
    if (!options["encrypt-secrets"]) throw new ActionFailure("There is no key in use: set encrypt-secrets=true");

    const keyring = await fetchKeyring(context);
    if (!keyring || inUse !== (await need(readKeyring)))
      throw new ActionFailure("The keys are not in place: see juju status");
    const newest = wantedWriter(keyring, true);
    if (keyring.writer !== newest)
      throw new ActionFailure(`The last key, ${newest}, is not in use yet: see juju status`);

    const rotated = withNewKey(keyring, host.randomBytes(KEY_BYTES));
    await storeKeyring(context, rotated);
    return { key: wantedWriter(rotated, true), previous: keyring.writer };
  },
});
