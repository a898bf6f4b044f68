import { blocked } from "../../juju/index.ts";
import type { KeyPair } from "../../pki/certificate.ts";
import type { EasyRsa } from "./declarations.ts";

export interface Authority {
  readonly root: KeyPair;
  /** The pair that every requirer gets. etcd hands it on to its own clients. */
  readonly sharedClient: KeyPair;
}

const LABEL = "certificate-authority";
const VERSION = "1";

/** Leader only. The CA lives in an application's secret, so it outlasts any unit, and all of them. */
export async function keepAuthority({ model, host, log }: EasyRsa): Promise<Authority> {
  const stored = await model.secrets.read({ label: LABEL });
  if (stored) {
    const { version, cert, key, "client-cert": clientCert, "client-key": clientKey } = stored;
    if (version !== VERSION || !cert || !key || !clientCert || !clientKey) {
      throw blocked(`The ${LABEL} secret is damaged or from a newer charm: restore it, or refresh`);
    }
    return { root: { cert, key }, sharedClient: { cert: clientCert, key: clientKey } };
  }

  const { createAuthority, issue } = await import("../../pki/issuer.ts");
  const root = await createAuthority(host, `${model.app.name} CA of ${model.uuid.slice(0, 8)}`);
  const sharedClient = await issue(host, root, { commonName: "client", sans: [] }, false);
  await model.secrets.put(LABEL, {
    version: VERSION,
    ...root,
    "client-cert": sharedClient.cert,
    "client-key": sharedClient.key,
  });
  log.info("Created the certificate authority");
  return { root, sharedClient };
}
