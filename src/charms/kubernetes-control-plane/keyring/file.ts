/** The keyring as the API server reads it. */
import * as v from "valibot";
import { readJson } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { CDK } from "../../../kubernetes/paths.ts";
import { ensureAbsent, type FileSpec, PRIVATE } from "../../../machine/files.ts";
import type { ControlPlane } from "../declarations.ts";
import { checked, type Keyring, PLAIN } from "./keyring.ts";

export const FLAG = "encryption-provider-config";
export const KEYRING_FILE = `${CDK}/encryption-keys.json`;

/** The first key of the first provider writes, and all of them read. */
export function toFile({ keys, writer }: Keyring): FileSpec {
  const secretbox = { keys: keys.toSorted((a, b) => Number(b.name === writer) - Number(a.name === writer)) };
  const providers = [{ secretbox }, { identity: {} }];
  const config = {
    apiVersion: "apiserver.config.k8s.io/v1",
    kind: "EncryptionConfiguration",
    resources: [{ resources: ["secrets"], providers: writer === PLAIN ? providers.toReversed() : providers }],
  };
  return { path: KEYRING_FILE, content: `${JSON.stringify(config)}\n`, mode: PRIVATE };
}

const provider = v.object({
  secretbox: v.optional(v.object({ keys: v.array(v.object({ name: v.string(), secret: v.string() })) })),
});
const config = v.object({ resources: v.tuple([v.object({ providers: v.array(provider) })]) });

/** What this machine was last given, unless another config has taken over. The file does not say how far the rewriting got. */
export function readLocalKeyring({ host, model }: ControlPlane): Keyring | undefined {
  const isSuperseded = (configuredFlag(host, "kube-apiserver", FLAG) ?? KEYRING_FILE) !== KEYRING_FILE;
  if (isSuperseded) return undefined;
  const providers = readJson(config, host.files.read(KEYRING_FILE))?.resources[0].providers ?? [];
  const keys = providers.flatMap(({ secretbox }) => secretbox?.keys ?? []);
  for (const { secret } of keys) model.conceal(secret);
  return checked({ epoch: 0, keys, writer: providers[0]?.secretbox?.keys[0]?.name ?? PLAIN, isRewritten: false });
}

export async function retireKeyring({ host }: ControlPlane): Promise<void> {
  ensureAbsent(host.files, KEYRING_FILE);
}
