import type { FileSpec } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { prepareKeyring } from "../keyring/preparing.ts";
import { waitingForReaders } from "./agreement.ts";
import { holdKey } from "./holding.ts";
import { CONFIG } from "./key.ts";
import { hasApiServer } from "./local.ts";

export interface Encryption {
  readonly path: string;
  /** Written as the API server restarts. */
  readonly files: readonly FileSpec[];
  /** In place already. */
  readonly reads: readonly string[];
}

/** Resolves to the API server's encryption config; undefined if Secrets are not encrypted. */
export async function prepareEncryption(context: ControlPlane): Promise<Encryption | undefined> {
  const file = await context.need(prepareKeyring);
  if (file) return { path: file.path, files: [file], reads: [] };

  const held = await context.need(holdKey);
  // A cluster that has Vault from the start stores no Secret plain, not even its first tokens.
  if (held?.stage === "reading" && !hasApiServer(context.host.files)) throw await waitingForReaders(context);
  return held && { path: CONFIG, files: [], reads: [CONFIG] };
}
