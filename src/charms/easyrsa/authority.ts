import { isDeepStrictEqual } from "node:util";
import { blocked, ranPython } from "../../juju/index.ts";
import { expiryOfAuthority, type KeyPair, verifyPair } from "../../pki/certificate.ts";
import type { EasyRsa } from "./declarations.ts";
import { inherit } from "./python/adoption.ts";
import { alignDirectories, deleteDirectories } from "./python/directories.ts";
import { writeSettings } from "./python/settings.ts";
import { type Authority, damagedSecret, readAuthority, storeAuthority } from "./secret.ts";

/** Leader only. The CA in the secret, or else the Python charm's, or else a new one. */
export async function keepAuthority(context: EasyRsa): Promise<Authority> {
  const { model, host, log } = context;
  const stored = await readAuthority(model);
  const inherited = await inherit(context, stored);
  const root = stored?.root ?? inherited?.root ?? (await createRoot(context));

  const expiry = expiryOfAuthority(root);
  if (!expiry) throw damagedSecret();
  if (expiry <= host.clock.now())
    throw blocked(`The CA expired on ${expiry.toISOString().slice(0, 10)}: restore a newer one, or deploy another CA`);

  const clients = [...(inherited?.sharedClients ?? []), ...(stored ? [stored.sharedClient] : [])];
  const authority = {
    root,
    sharedClient: await chooseSharedClient(context, root, clients),
    // Even a new CA is shared with siblings that may still run Python, or they would make another.
    keepsWayBack: inherited !== undefined || (stored?.keepsWayBack ?? ranPython(context)),
  };
  if (!isDeepStrictEqual(authority, stored)) await storeAuthority(model, authority);
  if (!stored)
    log.info(inherited ? "Took over the Python charm's certificate authority" : "Created the certificate authority");

  if (authority.keepsWayBack) {
    await writeSettings(context, authority);
    alignDirectories(context, authority);
  } else deleteDirectories(context, root);
  return authority;
}

async function createRoot({ host, model }: EasyRsa): Promise<KeyPair> {
  const { createAuthority } = await import("../../pki/issuer.ts");
  return createAuthority(host, `${model.app.name} CA of ${model.uuid.slice(0, 8)}`);
}

/** EasyRSA's certificates expire years before their CA does. */
export async function chooseSharedClient(
  { host }: EasyRsa,
  root: KeyPair,
  known: readonly KeyPair[],
): Promise<KeyPair> {
  const valid = known.find((pair) => (verifyPair(pair, root.cert)?.notAfter ?? 0) > host.clock.now());
  if (valid) return valid;
  const { issue } = await import("../../pki/issuer.ts");
  return issue(host, root, { commonName: "client", sans: [] }, false);
}
