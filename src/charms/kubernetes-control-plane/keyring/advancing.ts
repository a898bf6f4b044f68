import { compareUnits, maintenance, waiting } from "../../../juju/index.ts";
import { updateApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { absentees } from "../migration.ts";
import { chooseKeyring } from "./choosing.ts";
import { type Keyring, PLAIN, wantedWriter, withWriter } from "./keyring.ts";
import { announceLoaded, findUnconfirmed, markerOf, publishMarker, readMarker } from "./peers.ts";
import { rewriteSecrets } from "./rewriting.ts";
import { fetchKeyring, hasServed, readKeyring, storeKeyring } from "./secret.ts";

/**
 * Every unit says which keyring it runs on. Once all run on the present one, the leader takes the next step: it changes
 * the writer, or else has the Secrets stored again.
 */
export async function advanceKeyring(context: ControlPlane): Promise<void> {
  const { model, options, need, want, report, log } = context;
  await want(confirmKeyring);
  const known = await need(readKeyring);
  if (!known || !(await model.unit.isLeader())) return;
  const encrypts = options["encrypt-secrets"];
  const isSettled = (keyring: Keyring) => keyring.isRewritten && keyring.writer === wantedWriter(keyring, encrypts);
  if (isSettled(known) && markerOf(known) === (await readMarker(context))) return;

  // A commit may have kept the secret and lost the marker, so work starts from the secret itself.
  const keyring = await fetchKeyring(context);
  if (!keyring) return;
  await publishMarker(context, keyring);
  if (isSettled(keyring) || (await need(chooseKeyring)) !== known) return;

  const writer = wantedWriter(keyring, encrypts);
  const stragglers = (await findStragglers(context, keyring)).join(", ");
  if (stragglers) throw waiting(`Waiting for ${stragglers} to ${describeWait(keyring, writer)}`);
  report(maintenance(writer === PLAIN ? "Decrypting Secrets" : `Encrypting Secrets with ${writer}`));
  if (keyring.writer !== writer) {
    await storeKeyring(context, withWriter(keyring, writer));
  } else if (await rewriteSecrets(context, keyring)) {
    await storeKeyring(context, { ...keyring, isRewritten: true });
    log.info(writer === PLAIN ? "Every Secret is decrypted" : `Every Secret is encrypted with ${writer}`);
  }
}

async function confirmKeyring(context: ControlPlane): Promise<void> {
  const keyring = await context.need(chooseKeyring);
  // An API server that has yet to start will do so on this keyring or a later one.
  if (keyring && hasServed(context)) await context.need(updateApiServer);
  await announceLoaded(context, keyring);
}

/** A unit that has gone back to the Python charm leaves its last word behind, but cannot read the keys. */
async function findStragglers(context: ControlPlane, keyring: Keyring): Promise<string[]> {
  return [...new Set([...(await findUnconfirmed(context, keyring)), ...(await absentees(context))])].sort(compareUnits);
}

function describeWait(keyring: Keyring, writer: string): string {
  if (writer === PLAIN) return "stop encrypting: Secrets are not decrypted yet";
  if (keyring.writer === writer) return `encrypt with ${writer}: older Secrets are not rewritten yet`;
  return `load encryption ${writer}: it is not in use yet`;
}
