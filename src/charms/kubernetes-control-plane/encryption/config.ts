import type { ControlPlane } from "../declarations.ts";
import { waitingForReaders } from "./agreement.ts";
import { holdKey } from "./holding.ts";
import { CONFIG } from "./key.ts";
import { hasApiServer } from "./local.ts";

/** Resolves to the path of the API server's encryption config, once it is in place; undefined if Secrets are not encrypted. */
export async function prepareEncryption(context: ControlPlane): Promise<string | undefined> {
  const held = await context.need(holdKey);
  // A cluster that has Vault from the start stores no Secret plain, not even its first tokens.
  if (held?.stage === "reading" && !hasApiServer(context.host.files)) throw await waitingForReaders(context);
  return held && CONFIG;
}
