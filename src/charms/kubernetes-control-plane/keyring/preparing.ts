import { waiting } from "../../../juju/index.ts";
import type { FileSpec } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { chooseKeyring } from "./choosing.ts";
import { toFile } from "./file.ts";
import { PLAIN } from "./keyring.ts";
import { findRival } from "./rivals.ts";
import { hasServed } from "./secret.ts";

/** The API server's encryption config; undefined if the keyring is not in use. */
export async function prepareKeyring(context: ControlPlane): Promise<FileSpec | undefined> {
  const { options, need } = context;
  const keyring = await need(chooseKeyring);
  const isDue = options["encrypt-secrets"] && (keyring?.writer ?? PLAIN) === PLAIN;
  // A cluster that has the option from the start stores no Secret plain, not even its first tokens.
  if (isDue && (await isNewCluster(context)) && !(await need(findRival)))
    throw waiting("Waiting for the leader to turn encryption on");
  return keyring && toFile(keyring);
}

/** The leader records the Service network once it has had an API server to ask. */
async function isNewCluster(context: ControlPlane): Promise<boolean> {
  return !hasServed(context) && !(await context.relations.peer.shared())["service-cidr"];
}
