/** The keyring in an application's secret, which outlasts all its units. */
import { blocked } from "../../../juju/index.ts";
import type { ControlPlane } from "../declarations.ts";
import { hasApiServer } from "../encryption/local.ts";
import { SIGNING_KEY } from "../paths.ts";
import { readLocalKeyring } from "./file.ts";
import { checked, type Keyring } from "./keyring.ts";
import { publishMarker, readMarker } from "./peers.ts";

export const LABEL = "encryption-keys";
const VERSION = "1";

/** Whether this unit has started an API server. One that was removed leaves its flags on the machine, but no key. */
export const hasServed = ({ host: { files } }: ControlPlane): boolean =>
  hasApiServer(files) && !!files.stat(SIGNING_KEY);

/**
 * The keyring as it was committed before this hook. What a hook writes may yet be lost, so no API server is given that:
 * whatever changes the secret needs this step first.
 */
export async function readKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { model, options, need } = context;
  const [marker, encrypts] = [await readMarker(context), options["encrypt-secrets"]];
  // No key writes before this unit's API server has loaded it, so there is nothing to miss.
  if (!encrypts && !marker && !(await need(readLocalKeyring)) && hasServed(context)) return undefined;
  const keyring = await model.recall([LABEL, marker, encrypts], () => fetchKeyring(context));
  for (const { secret } of keyring?.keys ?? []) model.conceal(secret);
  return keyring;
}

/** From Juju itself, with what this hook has written. */
export async function fetchKeyring({ model }: ControlPlane): Promise<Keyring | undefined> {
  const stored = await model.secrets.read({ label: LABEL });
  if (!stored) return undefined;
  const { version, epoch, writer = "", rewritten, ...fields } = stored;
  const keys = Object.entries(fields).map(([name, secret]) => ({ name, secret }));
  const keyring = checked({ epoch: Number(epoch), keys, writer, isRewritten: rewritten === "true" });
  if (version === VERSION && keyring) return keyring;
  throw blocked(`The ${LABEL} secret is damaged or from a newer charm: restore it, or refresh`);
}

/** Leader only, and only for a keyring that derives from `fetchKeyring`. */
export async function storeKeyring(context: ControlPlane, keyring: Keyring): Promise<void> {
  const { epoch, keys, writer, isRewritten } = keyring;
  await context.need(readKeyring);
  await context.model.secrets.put(LABEL, {
    version: VERSION,
    epoch: `${epoch}`,
    writer,
    rewritten: `${isRewritten}`,
    ...Object.fromEntries(keys.map(({ name, secret }) => [name, secret])),
  });
  await publishMarker(context, keyring);
}
