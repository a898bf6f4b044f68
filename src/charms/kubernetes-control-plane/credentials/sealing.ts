/**
 * How the token store comes to be sealed, with a new key, or plain again: every webhook takes tokens of both kinds, then
 * every unit stores the new kind, then the leader stores the others again, and from then on they are refused.
 */
import { askPeers, barrier, maintenance } from "../../../juju/index.ts";
import { PLAIN } from "../../../kubernetes/tokens/seal.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { runWebhook } from "../api-server/webhook.ts";
import type { ControlPlane } from "../declarations.ts";
import { hasServed } from "../encryption/state.ts";
import { fetchRing, holdStoreKeys, type Ring, storeRing, wantKey, wantsSealing } from "../encryption/store-keys.ts";
import { sealKeys } from "../recovery/seal.ts";
import { finishRestore } from "./restoration.ts";
import { openTokenStore } from "./tokens.ts";

/** In peer unit data: which key the unit stores tokens with, and which its webhook is ready for. */
const LOADED = "store-keys-loaded.v1";
/** After this long of storing tokens the hook makes way for others. Saying how many are left brings on the next. */
const SHIFT_MS = 30_000;

/** It cannot be forced: a webhook that was passed over would refuse every token. */
const everyWebhook = barrier({ name: "token-store", stages: { load: "load the token store's keys" } });

/** It leaves out the keys that a restore adds, so that a unit which is off does not keep those in force. */
const stageOf = ({ keys, writer }: Ring) => fingerprint(keys[0], writer).slice(0, 32);

async function confirmStoreKeys({ host, relations, need }: ControlPlane): Promise<void> {
  const ring = await need(holdStoreKeys);
  // That of an earlier release follows no keys.
  if (ring.keys.length > 1 && hasServed(host)) await need(runWebhook);
  await relations.peer.announce({ [LOADED]: stageOf(ring) });
}

export async function advanceSealing(context: ControlPlane): Promise<void> {
  const { model, need, want, report } = context;
  await want(confirmStoreKeys);
  if (!(await model.unit.isLeader())) return;
  const [ring, seals] = [await need(holdStoreKeys), await need(wantsSealing)];
  const [wanted = PLAIN] = ring.keys;
  const isWanted = seals === (wanted !== PLAIN);
  if (isWanted && ring.keys.length === 1) return;
  // An action may have changed it in this very hook.
  if ((await fetchRing(context))?.epoch !== ring.epoch) return;
  if (!isWanted) return wantKey(context, ring, seals ? undefined : PLAIN);

  await need(finishRestore);
  const answers = await askPeers(context, "peer", (data) => data[LOADED] === stageOf(ring));
  const { fault } = await everyWebhook.check(context, { stage: "load", ...answers });
  if (fault) throw fault;
  if (seals) await need(sealKeys);
  if (ring.writer !== wanted) await storeRing(context, ring, { writer: wanted });
  else if (await storeAgain(context, wanted)) await storeRing(context, ring, { keys: [wanted] });
  report(maintenance(seals ? "Sealing the token store" : "Unsealing the token store"));
}

/** Resolves to whether every token now has that key. */
async function storeAgain({ host: { clock }, relations, need }: ControlPlane, key: string): Promise<boolean> {
  const store = await need(openTokenStore);
  await store.loadAll();
  const stale = store.all().filter((token) => token.key !== key);
  const deadline = clock.now().getTime() + SHIFT_MS;
  let left = stale.length;
  for (const token of stale) if (clock.now().getTime() < deadline && (await store.storeAgain(token))) left--;
  await relations.peer.share({ "tokens-to-seal.v1": left > 0 ? `${left}` : undefined });
  return left === 0;
}

/** Leader only. */
export async function rotateStoreKey(context: ControlPlane): Promise<void> {
  const ring = await fetchRing(context);
  if (ring && (await context.need(wantsSealing))) await wantKey(context, ring);
}
