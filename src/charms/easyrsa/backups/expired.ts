import { ActionFailure } from "../../../juju/index.ts";
import { SetupError } from "../../../machine/command.ts";
import type { KeyPair } from "../../../pki/certificate.ts";
import type { EasyRsa } from "../declarations.ts";
import { writeBackup } from "./archive.ts";
import { placeBackup } from "./shelf.ts";

/** Saves a root that is about to be replaced, in case it is the clock that is wrong. A failure holds nothing up. */
export async function keepExpired({ host, log }: EasyRsa, root: KeyPair): Promise<void> {
  try {
    const to = await placeBackup(host, "-expired");
    await writeBackup(host, { root, sharedClient: undefined }, {}, to);
    log.warn(`The CA has expired and is being replaced. It is kept in ${to.path}`);
  } catch (error) {
    if (!(error instanceof SetupError || error instanceof ActionFailure)) throw error;
    log.warn(`The CA has expired and is being replaced. It could not be backed up: ${error.message}`);
  }
}
