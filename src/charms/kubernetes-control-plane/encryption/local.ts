/** What this machine knows by itself, with no Vault and no peers. */

import { isDeepStrictEqual } from "node:util";
import * as v from "valibot";
import { parseDocument } from "yaml";
import { argsFileOf } from "../../../kubernetes/component.ts";
import type { Files } from "../../../machine/host.ts";
import { StoredRecord } from "../../../machine/record.ts";
import type { ControlPlane } from "../declarations.ts";
import { CONFIG, CONFIG_IN_MEMORY, configOf, idOf, isKey, STAGES, type Stage } from "./key.ts";
import type { LoaderSettings } from "./loader.ts";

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
    const secret = document.getIn([
      "resources",
      0,
      "providers",
      Number(stage === "reading"),
      "aescbc",
      "keys",
      0,
      "secret",
    ]);
    const key = typeof secret === "string" && Buffer.from(secret, "base64").toString();
    if (isKey(key) && isDeepStrictEqual(document.toJS(), configOf(key, stage))) {
      for (const form of [key, btoa(key)]) model.conceal(form);
      return { keyId: idOf(key), key, stage, isInherited: files.readLink(CONFIG) !== CONFIG_IN_MEMORY };
    }
  }
  return { keyId: idOf(text), key: undefined, stage: "writing", isInherited: true };
}

const confirmed = v.object({
  keyId: v.string(),
  stage: v.picklist(STAGES),
  access: v.object({
    servers: v.array(v.object({ url: v.string(), ca: v.optional(v.string()) })),
    backend: v.string(),
    roleId: v.string(),
    secretId: v.string(),
  }),
});

/** The key that this unit last held, and the access with which Vault was last seen to give it. */
export const lastConfirmed = ({ host, model }: ControlPlane) =>
  new StoredRecord<LoaderSettings>(host.files, `${model.stateDir}/encryption.json`, 1, confirmed);

const apiServerArgs = (files: Files) => files.read(argsFileOf("kube-apiserver")) ?? "";

/** Whether any charm has ever started an API server here. */
export const hasApiServer = (files: Files): boolean => apiServerArgs(files).includes("--etcd-servers");

/** Whether a config has been in use here, even if it is missing now. */
export const hadConfig = (files: Files): boolean =>
  files.readLink(CONFIG) !== undefined || apiServerArgs(files).includes(CONFIG);
