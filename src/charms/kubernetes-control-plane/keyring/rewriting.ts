import { Unmet } from "../../../juju/index.ts";
import { updateApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import type { Keyring } from "./keyring.ts";
import { readCursor, saveCursor } from "./peers.ts";

/** After this long the hook makes way for others. Saving the cursor brings on the next. */
const SHIFT_MS = 30_000;

/** Has the API server store every Secret again, with the present writer. Resolves to whether that is finished. */
export async function rewriteSecrets(context: ControlPlane, keyring: Keyring): Promise<boolean> {
  const { clock } = context.host;
  const api = await context.need(updateApiServer);
  const cursor = await readCursor(context, keyring);
  const remaining = (await api.names("/api/v1/secrets")).filter((secret) => secret > cursor).sort();

  const deadline = clock.now().getTime() + SHIFT_MS;
  for (const secret of remaining) {
    await api.touch(`/api/v1/namespaces/${secret.replace("/", "/secrets/")}`).catch((error) => {
      if (!(error instanceof Unmet)) throw error;
      throw new Unmet({ ...error.status, message: `Cannot rewrite Secret ${secret}. ${error.message}` });
    });
    await saveCursor(context, keyring, secret);
    if (clock.now().getTime() >= deadline) return false;
  }
  await saveCursor(context, keyring, "");
  return true;
}
