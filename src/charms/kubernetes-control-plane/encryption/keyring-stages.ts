/**
 * How a key comes into use: every API server loads it, then each writes with it, then the Secrets are stored again.
 * The API servers drop the earlier keys once etcd is purged of what they encrypted.
 */
import {
  ActionFailure,
  askPeers,
  barrier,
  defineAction,
  maintenance,
  onSetback,
  requireLeader,
  rollCall,
  type Step,
  Unmet,
} from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import type { ControlPlane } from "../declarations.ts";
import { hasBegunPurge, purgeHistory } from "./history.ts";
import { idOf, type Keyring, PLAIN, wantedWriter, withNewKey, withWriter } from "./keyring.ts";
import {
  chooseKeyring,
  fetchKeyring,
  findRival,
  markerOf,
  publishMarker,
  readKeyring,
  readMarker,
  storeKeyring,
  wantsEncryption,
} from "./keyring-secret.ts";
import { about, hasServed } from "./state.ts";
import { confirmKey, requestAccess } from "./vault-access.ts";
import { holdKey } from "./vault-stages.ts";

/** In peer unit data: the id of the keyring that the unit's API server runs on. */
const LOADED = "keyring-loaded.v1";
/** In peer application data: the id of a rewriting, and the last Secret that it has dealt with. */
const CURSOR = "keyring-cursor.v1";
/** After this long of rewriting the hook makes way for others. Saving the cursor brings on the next. */
const SHIFT_MS = 30_000;

/** It cannot be forced: an API server that was passed over could not read the cluster's tokens. */
const everyServer = barrier({
  name: "encryption",
  stages: {
    load: (key) => `load encryption ${key}: it is not in use yet`,
    encrypt: (key) => `encrypt with ${key}: older Secrets are not rewritten yet`,
    decrypt: "stop encrypting: Secrets are not decrypted yet",
  },
});

/**
 * Every unit says which keyring it runs on. Once all run on the present one, the leader takes the next step.
 * `updateApiServer` has to be stopped until this unit's server runs on today's facts, of which the keyring is one, and
 * `sealKeys` until a snapshot of etcd would hold it.
 */
export function advanceKeyring(
  updateApiServer: Step<ControlPlane, KubeClient>,
  sealKeys: Step<ControlPlane>,
): Step<ControlPlane> {
  async function confirmKeyring(context: ControlPlane): Promise<void> {
    const keyring = await context.need(chooseKeyring);
    // An API server that has yet to start will do so on this keyring or a later one.
    if (keyring && hasServed(context.host)) await context.need(updateApiServer);
    await context.relations.peer.announce({ [LOADED]: keyring && idOf(keyring) });
  }
  return async function advanceKeyring(context) {
    await context.want(confirmKeyring);
    await takeNextStep(context, updateApiServer, sealKeys);
  };
}

/** The leader changes the writer, or else has the Secrets stored again. */
async function takeNextStep(context: ControlPlane, connect: Step<ControlPlane, KubeClient>, seal: Step<ControlPlane>) {
  const { model, options, need, report, log } = context;
  const known = await need(readKeyring);
  if (!known || !(await model.unit.isLeader())) return;
  const encrypts = await need(wantsEncryption);
  const isSettled = (keyring: Keyring) => keyring.isRewritten && keyring.writer === wantedWriter(keyring, encrypts);
  if (isSettled(known) && markerOf(known) === (await readMarker(context)))
    return known.writer === PLAIN ? encryptForVault(context, connect, known) : purgeHistory(context, idOf(known));

  // A commit may have kept the secret and lost the marker, so work starts from the secret itself.
  const keyring = await fetchKeyring(context);
  if (!keyring) return;
  await publishMarker(context, keyring);
  if (isSettled(keyring) || (await need(chooseKeyring)) !== known) return;

  const writer = wantedWriter(keyring, encrypts);
  const makesWay = writer === PLAIN && keyring.writer !== PLAIN && options["encrypt-secrets"] === undefined;
  // Secrets must not lie plain while Vault is sealed or away.
  if (makesWay && (await need(requestAccess))) await need(confirmKey);
  await awaitEveryServer(context, keyring, writer);
  if (writer !== PLAIN) await need(seal);
  if (keyring.writer !== writer) {
    await storeKeyring(context, withWriter(keyring, writer));
  } else if (await rewriteSecrets(context, await need(connect), idOf(keyring))) {
    await storeKeyring(context, { ...keyring, isRewritten: true });
    log.info(writer === PLAIN ? "Every Secret is decrypted" : `Every Secret is encrypted with ${writer}`);
  }
  report(maintenance(writer === PLAIN ? "Decrypting Secrets" : `Encrypting Secrets with ${writer}`));
}

/** What was decrypted to make way for Vault is stored again, once every API server encrypts with Vault's key. */
async function encryptForVault(context: ControlPlane, connect: Step<ControlPlane, KubeClient>, keyring: Keyring) {
  const held = await context.need(holdKey);
  if (held?.stage !== "writing" || held.isInherited) return;
  const id = `${held.keyId}-${idOf(keyring)}`;
  if (!(await hasBegunPurge(context, id))) {
    const answers = await askPeers(context, "peer", (data) => data["encryption-stage"] === "writing");
    const { fault } = await everyServer.check(context, { stage: "encrypt", about: "Vault's key", ...answers });
    if (fault) throw fault;
    const isDone = await rewriteSecrets(context, await context.need(connect), id);
    context.report(maintenance("Encrypting Secrets with Vault's key"));
    if (!isDone) return;
  }
  await purgeHistory(context, id);
}

async function awaitEveryServer(context: ControlPlane, keyring: Keyring, writer: string): Promise<void> {
  const { confirmed, silent } = await askPeers(context, "peer", (data) => data[LOADED] === idOf(keyring));
  // A unit that has gone back to the Python charm leaves its last word behind, but cannot read the keys.
  silent.push(...(await rollCall("peer").absentees(context)));
  const stage = writer === PLAIN ? "decrypt" : keyring.writer === writer ? "encrypt" : "load";
  const { fault } = await everyServer.check(context, { stage, about: writer, confirmed, silent });
  if (fault) throw fault;
}

/** Has the API server store every Secret again, with the present writer. Resolves to whether that is finished. */
async function rewriteSecrets(context: ControlPlane, api: KubeClient, id: string): Promise<boolean> {
  const { clock } = context.host;
  const { peer } = context.relations;
  const [noted, last = ""] = (await peer.shared())[CURSOR]?.split(" ") ?? [];
  const cursor = noted === id ? last : "";
  const remaining = (await api.names("/api/v1/secrets")).filter((secret) => secret > cursor).sort();

  const deadline = clock.now().getTime() + SHIFT_MS;
  for (const secret of remaining) {
    const refuse = ({ status: { name, message } }: Unmet) => {
      throw new Unmet({ name, message: `Cannot rewrite Secret ${secret}. ${message}` }, about("rewrite-refused"));
    };
    await api.touch(`/api/v1/namespaces/${secret.replace("/", "/secrets/")}`).catch(onSetback(refuse));
    await peer.share({ [CURSOR]: `${id} ${secret}` });
    if (clock.now().getTime() >= deadline) return false;
  }
  await peer.share({ [CURSOR]: undefined });
  return true;
}

/** It only adds a key. The steps do the rest, in the hooks that follow. */
export const rotateEncryptionKey = defineAction({
  description:
    "Add a key for `encrypt-secrets`. Once every API server has it, all Secrets are encrypted with it; the leader's status shows the progress. The API servers then drop the old keys, which the Juju secret keeps for restoring snapshots. Run it on the leader.",
  reconcile: true,

  async run(context: ControlPlane) {
    const { host, need } = context;
    await requireLeader(context);
    const inUse = await need(chooseKeyring);
    const rival = !inUse && (await need(findRival));
    if (rival) throw new ActionFailure(`It rotates only the key of encrypt-secrets, and this cluster has ${rival}`);
    if (!(await need(wantsEncryption))) throw new ActionFailure("There is no key in use: set encrypt-secrets=true");

    const keyring = await fetchKeyring(context);
    if (!keyring || inUse !== (await need(readKeyring)))
      throw new ActionFailure("The keys are not in place: see juju status");
    const newest = wantedWriter(keyring, true);
    if (keyring.writer !== newest)
      throw new ActionFailure(`The last key, ${newest}, is not in use yet: see juju status`);

    const rotated = withNewKey(host, keyring);
    await storeKeyring(context, rotated);
    return { key: wantedWriter(rotated, true), previous: keyring.writer };
  },
});
