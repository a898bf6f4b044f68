import { blocked } from "../../../juju/index.ts";
import { valueIn } from "../../../kubernetes/extra-args.ts";
import { ensureFile, ensureLink, PRIVATE } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { chooseKeyring } from "../keyring/choosing.ts";
import { requestAccess } from "./access.ts";
import { findStragglers, readAgreement } from "./agreement.ts";
import { confirmKey } from "./cluster-key.ts";
import { CONFIG, CONFIG_IN_MEMORY, idOf, renderConfig, type Stage } from "./key.ts";
import { hadConfig, hasApiServer, type LocalConfig, lastConfirmed, readLocalConfig } from "./local.ts";
import { hasVaultlocker, keepVaultlockerCurrent } from "./python.ts";
import { installLoader } from "./service.ts";

export type HeldKey = Omit<LocalConfig, "key">;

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
  const isRequired = agreement.isWriting || hadConfig(host.files);
  if (!isRequired && !isRelated && !agreement.keyId) return undefined;

  if (!isRequired && valueIn(options["api-extra-args"], "encryption-provider-config")) {
    report(blocked("api-extra-args already names an encryption-provider-config: remove the vault-kv relation"));
    return undefined;
  }

  const confirmed = await want(confirmKey);
  // Nobody encrypts until this unit says that it has the key, so an API server that runs without one can go on.
  if (!confirmed && !isRequired && hasApiServer(host.files)) return undefined;
  const key = local?.key ?? (await need(confirmKey)).key;

  const record = lastConfirmed(context);
  const held = { keyId: idOf(key), stage: confirmed?.isPythons ? "writing" : await chooseStage(context) } as const;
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
  const { host, model, need, want } = context;
  const own = lastConfirmed(context).read()?.stage ?? (await need(readLocalConfig))?.stage;
  if ((await need(readAgreement)).isWriting || (own ? own === "writing" : hadConfig(host.files))) return "writing";
  return (await model.unit.isLeader()) && (await want(findStragglers))?.length === 0 ? "writing" : "reading";
}

async function keepInherited(context: ControlPlane, local: LocalConfig, isRelated: boolean): Promise<HeldKey> {
  const record = lastConfirmed(context);
  const usesVault = isRelated || hasVaultlocker(context) || record.read();
  if (usesVault && !local.key) {
    context.report(blocked(`${CONFIG} has been changed by hand, and Vault cannot restore that: change it back`));
  } else if (usesVault) {
    const { access } = (await context.want(confirmKey)) ?? {};
    if (access) {
      record.write({ keyId: local.keyId, stage: local.stage, access });
      keepVaultlockerCurrent(context, access);
    }
  }
  return local;
}
