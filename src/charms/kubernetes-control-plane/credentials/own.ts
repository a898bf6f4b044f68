/** This unit's own tokens, and the kubeconfigs that hold the admin's. */
import { blocked } from "../../../juju/index.ts";
import type { ApiAccess } from "../../../kubernetes/client.ts";
import { belongsTo } from "../../../kubernetes/doctor/clashes.ts";
import { ensureLoginKubeconfigs, kubeconfig } from "../../../kubernetes/kubeconfig.ts";
import { MONITORS_GROUP, monitorOfNode, NODES_GROUP, userOfNode } from "../../../kubernetes/node/name.ts";
import { briefSubordinates } from "../../../kubernetes/node/pod-network.ts";
import { type Claim, isUnit, OWN } from "../../../kubernetes/tokens/token.ts";
import { ensureHomeFile } from "../../../machine/files.ts";
import { UBUNTU_HOME } from "../../../machine/paths.ts";
import { toYaml } from "../../../machine/yaml.ts";
import { externalEndpoints } from "../api-server/endpoints.ts";
import { convergeApi, runApiServer } from "../api-server/server.ts";
import { LOCAL_API, nameNode, obtainCertificates } from "../cluster/addresses.ts";
import { serviceNetworks } from "../cluster/networks.ts";
import type { ControlPlane } from "../declarations.ts";
import { ADMIN_KUBECONFIG_NAME } from "../paths.ts";
import { revokeRevived } from "./ledger.ts";
import { awaitRestoredTokens } from "./restoration.ts";
import { findRival, nodeClaims, openTokenStore, SHARED_CLAIMS } from "./tokens.ts";

type Role = keyof typeof SHARED_CLAIMS | "kubelet" | "proxy" | "monitor";

export interface OwnAccess extends ApiAccess {
  readonly secretName: string;
  /** Whether a Python charm issued it. */
  readonly isAdopted: boolean;
}

/** Any unit may mint these, so none waits for the leader. Their names see to it that each is minted once. */
export async function obtainOwnAccess(context: ControlPlane): Promise<Record<Role, OwnAccess>> {
  const { model, relations, need } = context;
  await need(runApiServer);
  const { ca } = await need(obtainCertificates);
  const [owner, node] = [model.unit.name, await need(nameNode)];
  const { kubelet, proxy } = nodeClaims(OWN, owner, userOfNode(node), NODES_GROUP);
  const monitor = { owner, purpose: `${OWN}/monitor`, user: monitorOfNode(node), groups: [MONITORS_GROUP] };
  const claims = Object.entries({ ...SHARED_CLAIMS, kubelet, proxy, monitor });

  await relations.peer.announce({ "kubelet-user": kubelet.user });
  const inputs = ["tokens", claims, await need(awaitRestoredTokens), (await relations.peer.shared())["tokens-marker"]];
  const tokens = await convergeApi(context, inputs, () => obtainTokens(context, claims));
  for (const [, { token }] of tokens) model.conceal(token);
  const access = tokens.map(([role, token]) => [role, { server: LOCAL_API, ca, ...token }]);
  return Object.fromEntries(access);
}

async function obtainTokens(context: ControlPlane, claims: readonly [role: string, Claim][]) {
  const store = await context.need(openTokenStore);
  await store.load({ owner: claims.map(([, { owner }]) => owner), user: claims.map(([, { user }]) => user) });
  await revokeRevived(context, store);
  const tokens: [role: string, Pick<OwnAccess, "token" | "secretName" | "isAdopted">][] = [];
  for (const [role, claim] of claims) {
    const rival = await findRival(context, claim);
    if (rival) throw await userIsTaken(context, claim, rival);
    const { value, name, generation } = await store.ensure(claim);
    tokens.push([role, { token: value, secretName: name, isAdopted: generation === 0 }]);
  }
  return tokens;
}

/** A rival that has left gives the user up by itself, when its grace period ends. */
async function userIsTaken({ model }: ControlPlane, { user }: Claim, rival: string) {
  const isTwin = isUnit(rival) && (await model.goalStateIfKnown())?.fateOf(rival) === "alive";
  const advice = isTwin
    ? { code: "name-clash", mend: `juju remove-unit ${model.unit.name}`, isBrief: true }
    : { code: "user-taken", look: `juju config ${model.app.name} token-grace-period` };
  return blocked(`No token for this unit: ${belongsTo(user, rival)}`, { subject: "token-store", ...advice });
}

export async function writeKubeconfigs(context: ControlPlane): Promise<void> {
  const { host, options, need } = context;
  ensureLoginKubeconfigs(host.files, "admin", (await need(obtainOwnAccess)).admin);
  await briefSubordinates(context, options["image-registry"], (await need(serviceNetworks)).current);
}

export async function writeAdminKubeconfig({ host, need }: ControlPlane): Promise<object> {
  const [{ admin }, [server, ...spares]] = [await need(obtainOwnAccess), await need(externalEndpoints)];
  const config = kubeconfig("admin", { ...admin, server }, spares);
  ensureHomeFile(host.files, UBUNTU_HOME, ADMIN_KUBECONFIG_NAME, toYaml(config));
  return config;
}
