import * as v from "valibot";
import type { VaultOffer } from "../../../interfaces/vault-kv.ts";
import { blocked, waiting } from "../../../juju/index.ts";
import { StoredRecord } from "../../../machine/record.ts";
import type { ControlPlane } from "../declarations.ts";
import { markOf, readPythonAccess } from "./python.ts";
import { unwrapSecretId, type VaultAccess, VaultError } from "./vault.ts";

const REFRESH = "run the refresh-secrets action of Vault's leader";

const login = v.object({
  roleId: v.optional(v.string()),
  secretId: v.optional(v.string()),
  /** The marks of the wrapping tokens that are no use any more. */
  spent: v.array(v.string()),
});

/** Undefined without a relation. */
export function requestAccess({ relations }: ControlPlane): Promise<VaultOffer | undefined> {
  return relations["vault-kv"].request();
}

/** This unit's way into Vault, which costs a request only when there is a new token to unwrap. */
export async function obtainAccess(context: ControlPlane): Promise<VaultAccess> {
  const { host, model, relations, need } = context;
  const offer = await need(requestAccess);
  if (!offer) {
    throw blocked("Vault holds the key of the Secrets", {
      mend: `juju integrate ${model.app.name}:vault-kv vault:secrets`,
    });
  }
  // On disk, not in unit state, which a hook that fails would lose together with the only copy of the secret id.
  const record = new StoredRecord(host.files, `${model.stateDir}/vault-login.json`, 1, login);
  let known = record.read() ?? (await readPythonAccess(context));
  // As Vault answers unit 1, it blanks what it told units 11 and 21.
  known = { ...known, roleId: offer.roleId ?? known.roleId };
  record.write(known);

  for (const token of offer.tokens.filter((token) => !known.spent.includes(markOf(token)))) {
    const secretId = await explained(() => unwrapSecretId(host, offer.servers, token));
    const spent = [...known.spent.filter((mark) => offer.tokens.map(markOf).includes(mark)), markOf(token)];
    known = { ...known, secretId: secretId ?? known.secretId, spent };
    record.write(known);
  }

  const { roleId, secretId } = known;
  if (!secretId && offer.tokens.length > 0) throw blocked(`Vault's one-time token is spent or expired: ${REFRESH}`);
  if (!roleId || !secretId || offer.servers.length === 0) {
    throw waiting("Waiting for Vault to grant access: it has to be unsealed and authorized");
  }
  model.conceal(secretId);
  return { servers: offer.servers, backend: relations["vault-kv"].backend, roleId, secretId };
}

/** Turns Vault's failures into statuses. */
export async function explained<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof VaultError)) throw error;
    throw error.kind === "away"
      ? waiting(`Waiting for Vault: ${error.message}`)
      : blocked(`Vault refuses this unit (${error.message}): ${REFRESH}`);
  }
}
