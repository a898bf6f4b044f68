/** Replacing tokens. An old one is revoked only once whoever used it has moved on. */

import type { Requester } from "../../../interfaces/credential-exchange.ts";
import {
  ActionFailure,
  appOf,
  barrier,
  defineAction,
  nameMatching,
  param,
  requireLeader,
  type Step,
} from "../../../juju/index.ts";
import type { TokenStore } from "../../../kubernetes/tokens/store.ts";
import { isUnit, OWN, type Token } from "../../../kubernetes/tokens/token.ts";
import { fingerprint } from "../../../machine/fingerprint.ts";
import { disownInherited } from "../adopt/tokens.ts";
import { convergeApi } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import type { Peer } from "../peers.ts";
import { replaceBootstrapTokens } from "../webhook/access.ts";
import { revokeForGood } from "./ledger.ts";
import { obtainOwnAccess, writeAdminKubeconfig, writeKubeconfigs } from "./own.ts";
import { finishRestore } from "./restoration.ts";
import { rotateStoreKey } from "./sealing.ts";
import { isLive, openTokenStore, PASSING_ADMIN, SHARED_CLAIMS } from "./tokens.ts";

/** It only mints. The steps that follow hand the new tokens out, and revoke each old one once it is out of use. */
export const rotateTokens = defineAction({
  description:
    "Replace the tokens of one unit, or of every unit and daemon. An old token is revoked once its holder runs on the new one. Run it on the leader.",
  params: {
    unit: param.string({
      description: "Only this unit's tokens, such as kubernetes-worker/3.",
      parse: nameMatching({ test: isUnit }, "a unit (such as kubernetes-worker/3)"),
    }),
    admin: param.flag(
      "Replace the admin token too, and the key that seals the token store. Every kubeconfig from `get-kubeconfig` then has to be fetched again.",
    ),
  },
  reconcile: true,

  async run(context: ControlPlane, { params: { unit, admin } }) {
    await requireLeader(context);
    await context.need(finishRestore);
    const store = await context.need(openTokenStore);
    await store.loadAll();
    if (unit && store.ownedBy(unit).length === 0) throw new ActionFailure(`${unit} holds no tokens`);

    const isChosen = ({ owner }: Token) => (owner === SHARED_CLAIMS.admin.owner ? admin : !unit || owner === unit);
    const chosen = store.all().filter((token) => isChosen(token) && isLive(store, token));
    for (const token of chosen) await store.replace(token);
    if (!unit || appOf(unit) === context.model.app.name) await replaceBootstrapTokens(context);
    for (const token of admin ? store.all().filter(({ purpose }) => purpose === PASSING_ADMIN) : [])
      await revokeForGood(context, store, token, "the admin's tokens were replaced");
    if (admin) await rotateStoreKey(context);
    const retiring = unit ? 0 : await disownInherited(context, store);
    const holders = new Set(chosen.map(({ owner }) => owner)).size;
    return { replaced: chosen.length, holders, ...(retiring > 0 && { retiring }) };
  },
});

/** Revokes what a requester had before `current`. Resolves to its name if it is yet to move on, and will not say when. */
export async function retireReplaced(
  { host, options, need }: ControlPlane,
  { owner, relation, requestId }: Requester,
  current: readonly Token[],
  isInUse: boolean,
): Promise<string[]> {
  const store = await need(openTokenStore);
  const replaced = store.ownedBy(owner, relation.endpoint).filter((token) => !current.includes(token));
  // Older requirers cannot say what they use, so they are given the grace period to catch up.
  const age = host.clock.now().getTime() - Math.max(...current.map(({ issuedAt }) => issuedAt));
  const hasMovedOn = requestId ? isInUse : age >= options["token-grace-period"];
  if (!hasMovedOn) return !requestId && replaced.length > 0 ? [owner] : [];
  for (const token of replaced) await store.revoke(token, "it was replaced");
  return [];
}

/** A step that tells the leader which tokens this unit runs on, once its kubeconfigs and these daemons have them. */
export function confirmOwnTokens(daemons: readonly Step<ControlPlane>[]): Step<ControlPlane> {
  return async function confirmOwnTokens({ relations, need }) {
    for (const holder of [writeKubeconfigs, ...daemons, writeAdminKubeconfig]) await need(holder);
    const names = Object.values(await need(obtainOwnAccess)).map(({ secretName }) => secretName);
    await relations.peer.announce({ "tokens-in-use": JSON.stringify(names.sort()) });
  };
}

const movingOn = barrier({ name: "token-rotation", stages: { use: (user) => `run on the new token of ${user}` } });

/** The leader wakes the control plane's units when one of their tokens is replaced, and revokes it once none uses it. */
export async function retireOwnTokens(context: ControlPlane): Promise<void> {
  const { model, relations, need } = context;
  if (!(await model.unit.isLeader())) return;
  await need(finishRestore);
  const peers = await relations.peer.everyone();
  await convergeApi(context, ["replaced tokens", peers, (await relations.peer.shared())["tokens-marker"]], async () => {
    const store = await need(openTokenStore);
    const owners = [...Object.values(SHARED_CLAIMS).map(({ owner }) => owner), ...peers.map(({ unit }) => unit)];
    await store.load({ owner: owners });
    const own = owners.flatMap((owner) => store.ownedBy(owner, OWN));
    await relations.peer.share({ "tokens-marker": markerOf(store, own) });
    for (const token of own) {
      const newest = store.newest(token);
      // One token may have been minted twice, and either copy may be in a kubeconfig that somebody took away.
      if (!newest || newest.generation === token.generation) continue;
      if (!(await isUsedByAll(context, peers, newest))) continue;
      if (isUnit(token.owner)) await store.revoke(token, "it was replaced");
      else await revokeForGood(context, store, token, "it was replaced");
    }
  });
}

/** Changes whenever one of these is replaced. */
function markerOf(store: TokenStore, own: readonly Token[]): string {
  // An adopted token's replacement is generation 1, as a first token is.
  const followsAdopted = ({ owner, purpose }: Token) =>
    store.ownedBy(owner).some((other) => other.purpose === purpose && other.generation === 0);
  const isReplacement = (token: Token) => token.generation > 1 || (token.generation === 1 && followsAdopted(token));
  const replacements = own.filter((token) => isReplacement(token) && token === store.newest(token));
  return fingerprint(replacements.map(({ name }) => name).sort()).slice(0, 16);
}

/** Both tokens work meanwhile, so a unit that is behind is no fault of the leader's. */
async function isUsedByAll(context: ControlPlane, peers: readonly Peer[], { name, owner, user }: Token) {
  const { fault } = await movingOn.check(context, {
    stage: "use",
    about: user,
    awaited: isUnit(owner) ? [owner] : undefined,
    confirmed: peers.flatMap(({ unit, tokensInUse }) => (tokensInUse.includes(name) ? unit : [])),
  });
  if (fault) context.log.debug(fault.message);
  return !fault;
}
