import { ensureDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent } from "../../../machine/files.ts";
import { programDaemon, removeProgram } from "../../../machine/program.ts";
import { dropIn } from "../../../machine/systemd.ts";
import type { ControlPlane } from "../declarations.ts";
import { CONFIG, CONFIG_IN_MEMORY } from "./key.ts";
import type { LoaderSettings } from "./loader.ts";

export const KEY_LOADER = "encryption-key";
const UNIT = "cdk.encryption-key.service";

const RUN_ONCE = dropIn(UNIT, "run-once", { Service: { Restart: "on-failure", RemainAfterExit: "yes" } });

/** For a unit whose config is in place: until the next boot, the loader has nothing to do. */
export async function installLoader({ host, model }: ControlPlane, settings: LoaderSettings): Promise<void> {
  const description = "Loads the key of Kubernetes' Secrets from Vault";
  const daemon = programDaemon(host, model.charmDir, { name: KEY_LOADER, unit: UNIT, description, settings });
  await ensureDaemon(host, { ...daemon, files: [...daemon.files, RUN_ONCE], isReady: async () => true });
}

/** An inherited config stays, with its volume. */
export async function retireEncryption({ host }: ControlPlane): Promise<void> {
  await removeProgram(host, KEY_LOADER, UNIT);
  for (const path of [RUN_ONCE.path, CONFIG_IN_MEMORY]) ensureAbsent(host.files, path);
  if (host.files.readLink(CONFIG) === CONFIG_IN_MEMORY) host.files.remove(CONFIG);
}
