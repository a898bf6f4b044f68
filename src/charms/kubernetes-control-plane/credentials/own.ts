import { blocked } from "../../../juju/index.ts";
import type { ApiAccess } from "../../../kubernetes/client.ts";
import { NODES_GROUP, nameNode, userOfNode } from "../../../kubernetes/node/name.ts";
import type { Claim } from "../../../kubernetes/tokens/token.ts";
import { LOCAL_API } from "../addresses.ts";
import { obtainCertificates } from "../certificates.ts";
import type { ControlPlane } from "../declarations.ts";
import { nodeClaims, OWN, SHARED_CLAIMS } from "./claims.ts";
import { openTokenStore } from "./store.ts";

type Role = keyof typeof SHARED_CLAIMS | "kubelet" | "proxy";

export interface OwnAccess extends ApiAccess {
  readonly secretName: string;
}

/** Any unit may mint these, so none waits for the leader. Their names see to it that each is minted once. */
export async function obtainOwnAccess({ model, need }: ControlPlane): Promise<Record<Role, OwnAccess>> {
  const store = await need(openTokenStore);
  const { ca } = await need(obtainCertificates);
  const accessFor = async (claim: Claim): Promise<OwnAccess> => {
    const conflict = store.conflictOf(claim);
    if (conflict) throw blocked(`No token for this unit: ${conflict}`);
    const { value, name } = await store.ensure(claim);
    return { server: LOCAL_API, ca, token: value, secretName: name };
  };
  const node = nodeClaims(OWN, model.unit.name, userOfNode(await need(nameNode)), NODES_GROUP);
  return {
    admin: await accessFor(SHARED_CLAIMS.admin),
    controllerManager: await accessFor(SHARED_CLAIMS.controllerManager),
    scheduler: await accessFor(SHARED_CLAIMS.scheduler),
    kubelet: await accessFor(node.kubelet),
    proxy: await accessFor(node.proxy),
  };
}
