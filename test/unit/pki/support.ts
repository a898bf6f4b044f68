import { localHost } from "../../../src/machine/local-host.ts";
import { createAuthority, issue } from "../../../src/pki/issuer.ts";

/** A new CA. By default its certificates are dated by the real clock, as a real handshake needs. */
export async function newAuthority(host = localHost) {
  const root = await createAuthority(host, "Test CA");
  return {
    ca: root.cert,
    server: (commonName, sans = [commonName]) => issue(host, root, { commonName, sans }, true),
    client: (commonName) => issue(host, root, { commonName, sans: [] }, false),
  };
}
