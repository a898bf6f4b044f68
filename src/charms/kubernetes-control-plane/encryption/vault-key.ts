/** Vault's one key, and the config that is made of it. */
import { fingerprint } from "../../../machine/fingerprint.ts";

/** Where the Python charm has the API server look, and so does this one. */
export const CONFIG = "/var/snap/kube-apiserver/common/encryption/encryption_config.yaml";
/** What `CONFIG` links to. /run is in memory, and snapd lets a confined snap read its own folder there. */
export const CONFIG_IN_MEMORY = "/run/snap.kube-apiserver/encryption_config.yaml";

/** The entry in Vault, and its field. */
export const KEY_ENTRY = "kv/app";
export const KEY_FIELD = "encryption_key";

/** An API server that is `reading` can decrypt Secrets, but still stores them plain. */
export const STAGES = ["reading", "writing"] as const;
export type Stage = (typeof STAGES)[number];

/** Names a key in public. */
export const idOf = (key: string): string => fingerprint("encryption key", key).slice(0, 32);

export const isKey = (value: unknown): value is string =>
  typeof value === "string" && /^[ -~]*$/.test(value) && [16, 24, 32].includes(value.length);

/** The first provider is the one that writes. */
export function configOf(key: string, stage: Stage): object {
  const providers = [{ aescbc: { keys: [{ name: "key1", secret: btoa(key) }] } }, { identity: {} }];
  return {
    kind: "EncryptionConfig",
    apiVersion: "v1",
    resources: [{ resources: ["secrets"], providers: stage === "writing" ? providers : providers.toReversed() }],
  };
}

/** JSON is YAML too, and spares the loader a library. */
export const renderConfig = (key: string, stage: Stage): string => `${JSON.stringify(configOf(key, stage))}\n`;
