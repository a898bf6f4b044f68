/** The keyring in an application's secret, which outlasts all its units, and the one that this unit is to run on. */
import * as v from "valibot";
import { blocked, observe, readJson, waiting } from "../../../juju/index.ts";
import { configuredFlag } from "../../../kubernetes/component.ts";
import { valueIn } from "../../../kubernetes/settings/extra.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { keepsWayBack } from "../adopt/cluster.ts";
import type { ControlPlane } from "../declarations.ts";
import { markPurged } from "./history.ts";
import {
  checked,
  fromFile,
  holdsAll,
  idOf,
  isDormant,
  KEYRING_FILE,
  type Keyring,
  NO_KEYS,
  readersOf,
  spareSchema,
  wantedWriter,
  withNewKey,
  withSpares,
} from "./keyring.ts";
import { about, FLAG, hadConfig, hasServed, isFirstStart, readAgreement, unrelateVault } from "./state.ts";
import { CONFIG } from "./vault-key.ts";

const LABEL = "encryption-keys";
/** Earlier releases would take spares for damage, and need no other version for a keyring that has none. */
const versionWith = (spares: unknown) => (spares ? "2" : "1");
/** In peer application data. It changes with the secret, and so wakes every unit, the leader too. */
const MARKER = "keyring.v1";

/** Unset, the option gives way to a config that the operator asks for, and to the way back to the Python charm. */
export async function wantsEncryption(context: ControlPlane): Promise<boolean> {
  return context.options["encrypt-secrets"] ?? !((await findAskedRival(context)) || (await keepsWayBack(context)));
}

/**
 * The leader makes the first key. If there have been keys and their secret is gone, it only puts back those it has.
 * It also takes in those of a file that an operator has brought from another deployment.
 */
export async function foundKeyring(context: ControlPlane): Promise<void> {
  const { host, model, need, log } = context;
  const [known, local] = [await need(readKeyring), await need(readLocalKeyring)];
  if (!(await model.unit.isLeader())) return;
  if (known) {
    const stored = local && !holdsAll(known, local.keys) && (await fetchKeyring(context));
    if (stored) await storeKeyring(context, withSpares(stored, readersOf(local)));
    return;
  }
  const isDue = (await need(wantsEncryption)) && !(await readMarker(context)) && !(await need(findRival));
  if ((!local && !isDue) || (await fetchKeyring(context))) return;

  if (local) {
    await storeKeyring(context, { ...local, epoch: 1 });
    log.warn(`Restored the ${LABEL} secret from ${KEYRING_FILE}`);
  } else {
    const keyring = withNewKey(host, NO_KEYS);
    const isFirst = await need(isFirstStart);
    const first = isFirst ? { ...keyring, writer: wantedWriter(keyring, true) } : keyring;
    await storeKeyring(context, first);
    if (isFirst) await markPurged(context, idOf(first));
    log.info("Created the first encryption key");
  }
}

/**
 * The keyring that this unit's API server is to run on, if any. Against Vault or another config, whichever Secrets may
 * already depend on stays in force.
 */
export async function chooseKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { model, options, need, report } = context;
  const [keyring, encrypts] = [await findKeyring(context), await need(wantsEncryption)];
  if (!keyring && !encrypts) return undefined;
  const rival = await need(findRival);
  if (!rival && !keyring) report(awaitingKey());
  if (!rival) return keyring;

  if (keyring && !isDormant(keyring)) {
    const cause = `Secrets are encrypted by encrypt-secrets, so ${rival} is not used`;
    const cure = "take it away, or set the option to false and let them be decrypted";
    if (encrypts) report(blocked(`${cause}: ${cure}`, about("two-configs", await unrelateVault(context))));
    else if (!(await model.unit.isLeader())) report(makingWay(rival));
    return keyring;
  }
  if (options["encrypt-secrets"]) {
    const mend = `juju config ${model.app.name} --reset encrypt-secrets`;
    report(blocked(`encrypt-secrets cannot be used with ${rival}: reset it`, about("two-configs", mend)));
  }
  return undefined;
}

const awaitingKey = () => waiting("Waiting for the leader to make the encryption key", about("no-key"));

export const makingWay = (rival: string) =>
  waiting(`Waiting for the leader to decrypt the Secrets, before ${rival} is used`, about("unconfirmed"));

/** The secret's. If that is missing or damaged, a unit that has keys goes on with those. */
async function findKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { need, want, report } = context;
  const local = await need(readLocalKeyring);
  const stored = await (local ? want(readKeyring) : need(readKeyring));
  if (stored && !holdsAll(stored, local?.keys ?? [])) {
    const cure = "if it is another cluster's, move it away";
    throw blocked(`${KEYRING_FILE} has a key that the ${LABEL} secret lacks: ${cure}`, about("foreign-key"));
  }
  if (stored) return stored;

  if (local) report(waiting(`Waiting for the leader to restore the ${LABEL} secret`, about("no-key")));
  else if ((await readMarker(context)) && !(await need(findRival))) {
    // This very hook has made it.
    if (await fetchKeyring(context)) throw awaitingKey();
    throw blocked(`The ${LABEL} secret is missing: put a copy of ${KEYRING_FILE} on the leader`, about("key-lost"));
  }
  return local;
}

async function findAskedRival({ model, options }: ControlPlane): Promise<string | undefined> {
  if ((await model.relations("vault-kv")).length > 0) return "the vault-kv relation";
  if ((valueIn(options["api-extra-args"], FLAG) ?? KEYRING_FILE) !== KEYRING_FILE) return `${FLAG} in api-extra-args`;
  return undefined;
}

/** Whatever else would give the API server an encryption config, of which it takes only one. */
export async function findRival(context: ControlPlane): Promise<string | undefined> {
  const { host, need } = context;
  const asked = await findAskedRival(context);
  if (asked) return asked;
  const { keyId, isWriting } = await need(readAgreement);
  return keyId || isWriting || hadConfig(host) || host.files.stat(CONFIG) ? `the key in ${CONFIG}` : undefined;
}

/** What this machine was last given, unless another config has taken over. */
export function readLocalKeyring({ host, model }: ControlPlane): Keyring | undefined {
  const isSuperseded = (configuredFlag(host, "kube-apiserver", FLAG) ?? KEYRING_FILE) !== KEYRING_FILE;
  const keyring = isSuperseded ? undefined : fromFile(host.files.read(KEYRING_FILE));
  for (const { secret } of keyring ? readersOf(keyring) : []) model.conceal(secret);
  return keyring;
}

/**
 * The keyring as it was committed before this hook. What a hook writes may yet be lost, so no API server is given that:
 * whatever changes the secret needs this step first.
 */
export async function readKeyring(context: ControlPlane): Promise<Keyring | undefined> {
  const { host, model, need } = context;
  const [marker, encrypts] = [await readMarker(context), await need(wantsEncryption)];
  // No key writes before this unit's API server has loaded it, so there is nothing to miss.
  if (!encrypts && !marker && !(await need(readLocalKeyring)) && hasServed(host)) return undefined;
  const keyring = await observe(context, { on: [LABEL, marker, encrypts] }, () => fetchKeyring(context));
  for (const { secret } of keyring ? readersOf(keyring) : []) model.conceal(secret);
  return keyring;
}

/** From Juju itself, with what this hook has written. */
export async function fetchKeyring({ model }: ControlPlane): Promise<Keyring | undefined> {
  const stored = await model.secrets.read({ label: LABEL });
  if (!stored) return undefined;
  const { version, epoch, writer = "", rewritten, spares: text, ...fields } = stored;
  const spares = readJson(v.array(spareSchema), text);
  const keys = Object.entries(fields).map(([name, secret]) => ({ name, secret }));
  const keyring = checked({
    epoch: Number(epoch),
    keys,
    writer,
    isRewritten: rewritten === "true",
    ...(spares && { spares }),
  });
  if (version === versionWith(spares) && keyring) return keyring;
  throw blocked(`The ${LABEL} secret is damaged or from a newer charm: restore it, or refresh`, about("keys-damaged"));
}

/** Leader only, and only for a keyring that derives from `fetchKeyring`. */
export async function storeKeyring(context: ControlPlane, keyring: Keyring): Promise<void> {
  const { epoch, keys, writer, isRewritten, spares } = keyring;
  await context.need(readKeyring);
  await context.model.secrets.put(LABEL, {
    version: versionWith(spares),
    ...(spares && { spares: JSON.stringify(spares) }),
    epoch: `${epoch}`,
    writer,
    rewritten: `${isRewritten}`,
    ...Object.fromEntries(keys.map(({ name, secret }) => [name, secret])),
  });
  await publishMarker(context, keyring);
}

export const markerOf = (keyring: Keyring): string => fingerprint(idOf(keyring), keyring.isRewritten).slice(0, 32);

export const readMarker = async ({ relations }: ControlPlane) => (await relations.peer.shared())[MARKER];

export const publishMarker = ({ relations }: ControlPlane, keyring: Keyring) =>
  relations.peer.share({ [MARKER]: markerOf(keyring) });
