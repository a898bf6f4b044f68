import type { ControlPlane } from "../declarations.ts";

/** Resolves to the path of the API server's encryption config, once it is in place; undefined if Secrets are not encrypted. */
export async function prepareEncryption(_: ControlPlane): Promise<string | undefined> {
  return undefined;
}
