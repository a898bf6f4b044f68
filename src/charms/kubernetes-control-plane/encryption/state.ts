/** What a unit knows of encryption with no secret and no Vault to ask: from its own machine, and from its peers. */

import { isDeepStrictEqual } from "node:util";
import { parseDocument } from "yaml";
import type { Bag, Details } from "../../../juju/index.ts";
import { hasApiServer } from "../../../kubernetes/component.ts";
import { argsFileOf } from "../../../kubernetes/paths.ts";
import type { Host } from "../../../machine/host.ts";
import { showsPythonKey } from "../adopt/vault.ts";
import { hasRun, isEtcdBlank } from "../cluster/etcd.ts";
import type { ControlPlane } from "../declarations.ts";
import { SIGNING_KEY } from "../paths.ts";
import { CONFIG, CONFIG_IN_MEMORY, configOf, idOf, isKey, STAGES, type Stage } from "./vault-key.ts";

export const FLAG = "encryption-provider-config";

/** The details of a fault whose own words say what to do. */
export const about = (code: string, mend?: string): Details => ({ code, subject: "encryption", isBrief: true, mend });

export async function unrelateVault(context: ControlPlane): Promise<string | undefined> {
  const vault = await context.model.appOn("vault-kv");
  return vault && `juju remove-relation ${context.model.app.name}:vault-kv ${vault}`;
}

/** Whether this unit has started an API server. One that was removed leaves its flags on the machine, but no key. */
export const hasServed = (host: Host): boolean => hasApiServer(host) && !!host.files.stat(SIGNING_KEY);

export async function isNewCluster({ host, relations }: ControlPlane): Promise<boolean> {
  return !hasServed(host) && !(await hasRun(relations));
}

/** With no API server and nothing stored, a first key has nobody to wait for. */
export async function isFirstStart(context: ControlPlane): Promise<boolean> {
  return (await isNewCluster(context)) && isEtcdBlank(context);
}

/** Whether Vault's config has been in use here, even if it is missing now. */
export const hadConfig = ({ files }: Host): boolean =>
  files.readLink(CONFIG) !== undefined || !!files.read(argsFileOf("kube-apiserver"))?.includes(CONFIG);

/** Vault's config, as it is on this machine. */
export interface LocalConfig {
  readonly keyId: string;
  /** Undefined for a config that was written by hand: no one key stands for it. */
  readonly key: string | undefined;
  readonly stage: Stage;
  /** Whether the Python charm or an operator wrote it, so that it is not this charm's to change. */
  readonly isInherited: boolean;
}

export function readLocalConfig({ host: { files }, model }: ControlPlane): LocalConfig | undefined {
  const text = files.read(CONFIG);
  if (!text) return undefined;
  const document = parseDocument(text);
  for (const stage of STAGES) {
    const provider = ["resources", 0, "providers", Number(stage === "reading")];
    const secret = document.getIn([...provider, "aescbc", "keys", 0, "secret"]);
    const key = typeof secret === "string" && Buffer.from(secret, "base64").toString();
    if (isKey(key) && isDeepStrictEqual(document.toJS(), configOf(key, stage))) {
      for (const form of [key, btoa(key)]) model.conceal(form);
      return { keyId: idOf(key), key, stage, isInherited: files.readLink(CONFIG) !== CONFIG_IN_MEMORY };
    }
  }
  return { keyId: idOf(text), key: undefined, stage: "writing", isInherited: true };
}

/** What the application, or one unit, says in peer data of Vault's key. */
interface Claim {
  readonly keyId: string;
  /** Only the application's claim is ever `proposed`: the key is in Vault, but not yet where units look for it. */
  readonly stage: Stage | "proposed";
}

export const claimData = ({ keyId, stage }: Claim) => ({ "encryption-key-id": keyId, "encryption-stage": stage });

/** A stage that a later release has added is taken for the one that needs most care. */
function readClaim({ "encryption-key-id": keyId, "encryption-stage": stage }: Bag): Claim | undefined {
  return keyId ? { keyId, stage: stage === "proposed" || stage === "reading" ? stage : "writing" } : undefined;
}

export async function readAgreement({ relations: { peer } }: ControlPlane) {
  const bags = [await peer.shared(), ...(await peer.everyone()).map(({ data }) => data)];
  const claims = bags.flatMap((bag) => readClaim(bag) ?? []);
  const keyId = claims.find(({ stage }) => stage !== "proposed")?.keyId;
  return {
    /** The key that the leader has chosen, if it is not the cluster's yet. */
    proposal: claims.find(({ stage }) => stage === "proposed")?.keyId,
    /** The cluster's key, if anyone has named it. */
    keyId,
    /** Whether Secrets may have been stored encrypted. */
    isWriting: claims.some(({ stage }) => stage === "writing") || bags.some(showsPythonKey),
    /** The other units whose API servers can decrypt with that key. */
    holders: (await peer.others()).flatMap(({ unit, data }) => (keyId && readClaim(data)?.keyId === keyId ? unit : [])),
  };
}
