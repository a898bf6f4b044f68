/** The leader settings, from which any Python unit that becomes leader rebuilds the CA. */
import type { Context } from "../../../juju/index.ts";
import { type Copy, pairOf } from "../copy.ts";
import { newSerial } from "../layout.ts";
import type { Authority } from "../secret.ts";

const KEYS = [
  "certificate_authority",
  "certificate_authority_key",
  "certificate_authority_serial",
  "client_certificate",
  "client_key",
];

export async function readSettings({ model }: Context): Promise<Copy | undefined> {
  const settings = await model.app.leaderSettings.read();
  if (!KEYS.some((key) => settings[key])) return undefined;
  return {
    place: "the leader settings",
    root: { cert: settings.certificate_authority ?? "", key: settings.certificate_authority_key ?? "" },
    sharedClient: pairOf(settings.client_certificate, settings.client_key),
  };
}

export async function writeSettings({ model, host }: Context, { root, sharedClient }: Authority): Promise<void> {
  const { certificate_authority: before, certificate_authority_serial: serial } = await model.app.leaderSettings.read();
  model.app.leaderSettings.update({
    certificate_authority: root.cert,
    certificate_authority_key: root.key,
    // Without one, a Python leader would make a new CA.
    certificate_authority_serial: serial && before === root.cert ? serial : newSerial(host),
    client_certificate: sharedClient.cert,
    client_key: sharedClient.key,
  });
}

/** Resolves to the keys that there were. */
export async function deleteSettings({ model }: Context): Promise<string[]> {
  const settings = await model.app.leaderSettings.read();
  model.app.leaderSettings.update(Object.fromEntries(KEYS.map((key) => [key, undefined])));
  return KEYS.filter((key) => settings[key]);
}
