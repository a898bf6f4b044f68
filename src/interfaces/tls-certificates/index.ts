/** The interface of easyrsa and Vault. The provider makes the private keys, and sends them in its unit databag. */
export { type CertificateRequest, type Proclamation, provider, type Reply, type Requester } from "./provider.ts";
export { requirer } from "./requirer.ts";
export { challengeFor, isStage, type Stage } from "./wire.ts";
