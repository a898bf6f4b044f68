import { ActionFailure, defineAction, param, requireLeader } from "../../../juju/index.ts";
import { isUnit, type Token } from "../../../kubernetes/tokens/token.ts";
import type { ControlPlane } from "../declarations.ts";
import { ENDPOINTS, endpointOf, SHARED_CLAIMS } from "./claims.ts";
import { disownInherited } from "./inherited.ts";
import { openTokenStore } from "./store.ts";

/** It only mints. The steps that follow hand the new tokens out, and revoke each old one once it is out of use. */
export const rotateTokens = defineAction({
  description:
    "Replace the tokens of one unit, or of every unit and daemon. An old token is revoked once its holder runs on the new one. Run it on the leader.",
  params: {
    unit: param.string({
      description: "Only this unit's tokens, such as kubernetes-worker/3.",
      parse(text) {
        const unit = text.toLowerCase();
        if (!isUnit(unit)) throw new Error(`"${text}" is not a unit (such as kubernetes-worker/3)`);
        return unit;
      },
    }),
    admin: param.boolean({
      description: "Replace the admin token too. Every kubeconfig from `get-kubeconfig` then has to be fetched again.",
      default: false,
    }),
  },
  reconcile: true,

  async run(context: ControlPlane, { params: { unit, admin } }) {
    await requireLeader(context);
    const store = await context.need(openTokenStore);
    await store.loadAll();
    if (unit && store.ownedBy(unit).length === 0) throw new ActionFailure(`${unit} holds no tokens`);

    const isChosen = ({ owner }: Token) => (owner === SHARED_CLAIMS.admin.owner ? admin : !unit || owner === unit);
    // A new token would restart the grace period of one that is unclaimed.
    const isLive = (token: Token) =>
      ENDPOINTS.includes(endpointOf(token)) && token === store.newest(token) && token.unclaimedSince === undefined;
    const chosen = store.all().filter((token) => isChosen(token) && isLive(token));
    for (const token of chosen) await store.replace(token);
    const retiring = unit ? 0 : await disownInherited(context, store);
    const holders = new Set(chosen.map(({ owner }) => owner)).size;
    return { replaced: chosen.length, holders, ...(retiring > 0 && { retiring }) };
  },
});
