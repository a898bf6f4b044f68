import { valueIn } from "../../../kubernetes/extra-args.ts";
import type { ControlPlane } from "../declarations.ts";
import { readAgreement } from "../encryption/agreement.ts";
import { CONFIG } from "../encryption/key.ts";
import { hadConfig } from "../encryption/local.ts";
import { FLAG, KEYRING_FILE } from "./file.ts";

/** Whatever else would give the API server an encryption config, of which it takes only one. */
export async function findRival({ host, model, options, need }: ControlPlane): Promise<string | undefined> {
  if ((await model.relations("vault-kv")).length > 0) return "the vault-kv relation";
  if ((valueIn(options["api-extra-args"], FLAG) ?? KEYRING_FILE) !== KEYRING_FILE) return `${FLAG} in api-extra-args`;
  const { keyId, isWriting } = await need(readAgreement);
  return keyId || isWriting || hadConfig(host.files) || host.files.stat(CONFIG) ? `the key in ${CONFIG}` : undefined;
}
