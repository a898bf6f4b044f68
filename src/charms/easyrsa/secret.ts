import { blocked, type Model } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";

export interface Authority {
  readonly root: KeyPair;
  /** The pair that every requirer gets. etcd hands it on to its own clients. */
  readonly sharedClient: KeyPair;
  /** Whether the Python charm's copies are kept current, as they are from a takeover until `finish-migration`. */
  readonly keepsWayBack: boolean;
}

const LABEL = "certificate-authority";
const VERSION = "1";

export const SECRET = `the ${LABEL} secret`;
export const damagedSecret = () =>
  blocked(`The ${LABEL} secret is damaged or from a newer charm: run restore, or refresh`);

/** The CA lives in an application's secret, so it outlasts any unit, and all of them. */
export async function readAuthority(model: Model): Promise<Authority | undefined> {
  const stored = await model.secrets.read({ label: LABEL });
  if (!stored) return undefined;
  const { version, cert, key, "client-cert": clientCert, "client-key": clientKey, "way-back": wayBack } = stored;
  if (version !== VERSION || !cert || !key || !clientCert || !clientKey) throw damagedSecret();
  return { root: { cert, key }, sharedClient: { cert: clientCert, key: clientKey }, keepsWayBack: wayBack === "open" };
}

export async function storeAuthority(model: Model, { root, sharedClient, keepsWayBack }: Authority): Promise<void> {
  await model.secrets.put(LABEL, {
    version: VERSION,
    ...root,
    "client-cert": sharedClient.cert,
    "client-key": sharedClient.key,
    ...(keepsWayBack && { "way-back": "open" }),
  });
}
