/** How Vault's key comes into use: every API server can decrypt with it, and only then does any encrypt. */

import { barrier, blocked, type Step, type Unmet, waiting } from "../../../juju/index.ts";
import { hasApiServer } from "../../../kubernetes/component.ts";
import { valueIn } from "../../../kubernetes/settings/extra.ts";
import { ensureDaemon } from "../../../machine/daemon.ts";
import { ensureAbsent, ensureFile, ensureLink, PRIVATE } from "../../../machine/files.ts";
import { programDaemon, removeProgram } from "../../../machine/program.ts";
import { dropIn } from "../../../machine/systemd.ts";
import { hasVaultlocker, keepVaultlockerCurrent } from "../adopt/vault.ts";
import type { ControlPlane } from "../declarations.ts";
import { chooseKeyring } from "./keyring-secret.ts";
import type { LoaderSettings } from "./loader.ts";
import {
  about,
  claimData,
  FLAG,
  hadConfig,
  type LocalConfig,
  readAgreement,
  readLocalConfig,
  unrelateVault,
} from "./state.ts";
import { confirmKey, lastConfirmed, requestAccess } from "./vault-access.ts";
import { CONFIG, CONFIG_IN_MEMORY, idOf, renderConfig, type Stage } from "./vault-key.ts";

export const KEY_LOADER = "encryption-key";
const UNIT = "cdk.encryption-key.service";

const RUN_ONCE = dropIn(UNIT, "run-once", { Service: { Restart: "on-failure", RemainAfterExit: "yes" } });

const LOAD = "load the encryption key: Secrets are not encrypted yet";
const everyServer = barrier({ name: "encryption", stages: { reading: LOAD } });

type HeldKey = Omit<LocalConfig, "key">;

/**
 * Puts the config in place. Undefined if the API server may do without this one; if it may not, the step stops.
 * Trouble with Vault shows in the status, but stops no unit that has its config.
 */
export async function holdKey(context: ControlPlane): Promise<HeldKey | undefined> {
  const { host, options, need, want, report } = context;
  if (await need(chooseKeyring)) return undefined;
  const isRelated = (await need(requestAccess)) !== undefined;
  const local = await need(readLocalConfig);
  if (local?.isInherited) return keepInherited(context, local, isRelated);

  const agreement = await need(readAgreement);
  const isRequired = agreement.isWriting || hadConfig(host);
  if (!isRequired && !isRelated && !agreement.keyId) return undefined;

  if (!isRequired && valueIn(options["api-extra-args"], FLAG)) {
    const cause = `api-extra-args already names an ${FLAG}: remove the vault-kv relation`;
    report(blocked(cause, about("two-configs", await unrelateVault(context))));
    return undefined;
  }

  const confirmed = await want(confirmKey);
  // Nobody encrypts until this unit says that it has the key, so an API server that runs without one can go on.
  if (!confirmed && !isRequired && hasApiServer(host)) return undefined;
  const key = local?.key ?? (await need(confirmKey)).key;

  const record = lastConfirmed(context);
  const held = { keyId: idOf(key), stage: confirmed?.isInUse ? "writing" : await chooseStage(context) } as const;
  const access = confirmed?.access ?? record.read()?.access;
  if (access) record.write({ ...held, access });
  // If vaultlocker's volume is not mounted, the link goes beneath it, and is hidden again once it is.
  ensureLink(host.files, CONFIG_IN_MEMORY, CONFIG);
  ensureFile(host.files, { path: CONFIG_IN_MEMORY, content: renderConfig(key, held.stage), mode: PRIVATE });
  if (access) await installLoader(context, { ...held, access });
  return { ...held, isInherited: false };
}

/** The leader is the first to write, once every other unit can read. Nobody goes back. */
async function chooseStage(context: ControlPlane): Promise<Stage> {
  const { host, model, need } = context;
  const own = lastConfirmed(context).read()?.stage ?? (await need(readLocalConfig))?.stage;
  if ((await need(readAgreement)).isWriting || (own ? own === "writing" : hadConfig(host))) return "writing";
  return (await model.unit.isLeader()) && !(await need(checkReaders)).fault ? "writing" : "reading";
}

async function keepInherited(context: ControlPlane, local: LocalConfig, isRelated: boolean): Promise<HeldKey> {
  const record = lastConfirmed(context);
  const usesVault = isRelated || hasVaultlocker(context) || record.read();
  if (usesVault && !local.key) {
    const cause = `${CONFIG} has been changed by hand, and Vault cannot restore that: change it back`;
    context.report(blocked(cause, about("config-changed")));
    // Otherwise the edit would pass for the cluster's key, even once it is undone.
    return { ...local, keyId: record.read()?.keyId ?? local.keyId };
  }
  if (usesVault) {
    const { access } = (await context.want(confirmKey)) ?? {};
    if (access) {
      record.write({ keyId: local.keyId, stage: local.stage, access });
      keepVaultlockerCurrent(context, access);
    }
  }
  return local;
}

/** What keeps the leader from encrypting, if anything does. */
async function checkReaders(context: ControlPlane) {
  const confirmed = [context.model.unit.name, ...(await context.need(readAgreement)).holders];
  return everyServer.check(context, { stage: "reading", confirmed });
}

export async function waitingForReaders({ need }: ControlPlane): Promise<Unmet> {
  return (await need(checkReaders)).fault ?? waiting(`Waiting for the leader to ${LOAD}`, about("unconfirmed"));
}

/**
 * Tells the other units which key this one has, and whether it encrypts with it. `updateApiServer` has to be stopped
 * until this unit's server runs on today's facts, of which the config is one.
 */
export function announceVaultKey(updateApiServer: Step<ControlPlane>): Step<ControlPlane> {
  return async function announceVaultKey(context) {
    const { host, relations, need, report } = context;
    const held = await need(holdKey);
    if (!held) return;
    const { keyId, stage, isInherited } = held;
    const agreement = await need(readAgreement);
    if (agreement.keyId && agreement.keyId !== keyId)
      report(blocked(`${CONFIG} differs between the units: mend it`, about("config-changed")));
    await relations.peer.share(claimData({ keyId, stage: agreement.isWriting ? "writing" : "reading" }));

    // The others start encrypting on this word, so an API server that ran without the key must have restarted.
    if (!isInherited && hasApiServer(host)) await need(updateApiServer);
    await relations.peer.announce(claimData(held));
    if (stage === "writing") await relations.peer.share(claimData(held));
    else report(await waitingForReaders(context));
  };
}

/** For a unit whose config is in place: until the next boot, the loader has nothing to do. */
async function installLoader({ host, model }: ControlPlane, settings: LoaderSettings): Promise<void> {
  const description = "Loads the key of Kubernetes' Secrets from Vault";
  const daemon = programDaemon(host, model.charmDir, { name: KEY_LOADER, unit: UNIT, description, settings });
  await ensureDaemon(host, { ...daemon, files: [...daemon.files, RUN_ONCE], isReady: async () => true });
}

/** An inherited config stays, with its volume. */
export async function retireVaultKey({ host }: ControlPlane): Promise<void> {
  await removeProgram(host, KEY_LOADER, UNIT);
  ensureAbsent(host.files, RUN_ONCE.path, CONFIG_IN_MEMORY);
  if (host.files.readLink(CONFIG) === CONFIG_IN_MEMORY) host.files.remove(CONFIG);
}
