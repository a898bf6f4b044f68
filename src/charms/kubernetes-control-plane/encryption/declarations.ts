import * as vaultKv from "../../../interfaces/vault-kv.ts";

export const encryptionRequires = { "vault-kv": vaultKv.requirer };
