/** What the leader does for workers, which have no admin rights. It touches only the asker's own Node and ingress. */
import type { V1Node } from "@kubernetes/client-node";
import { allowsLabel, GATEWAY_LABEL, type NodeRequest } from "../../../interfaces/kube-control/index.ts";
import { active, appOf, onSetback } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { removeIngress } from "../../../kubernetes/ingress.ts";
import { nodeOfUser, nodePath } from "../../../kubernetes/node/name.ts";
import { parseLabels, parseTaints } from "../../../kubernetes/node/syntax.ts";
import { applyTaints } from "../../../kubernetes/node/taints.ts";
import { oneLine, reasonOf } from "../../../machine/messages.ts";
import { runApiServer } from "../api-server/server.ts";
import type { ControlPlane } from "../declarations.ts";
import { decideAdmins } from "./admins.ts";
import { openTokenStore } from "./tokens.ts";

/** Resolves to the units whose errands are not done. */
export async function runErrands(context: ControlPlane, requests: readonly NodeRequest[]): Promise<string[]> {
  const { need, report } = context;
  const [api, store] = [await need(runApiServer), await need(openTokenStore)];
  const unfinished: string[] = [];
  const ingresses = new Map<string, boolean>();
  for (const request of requests) {
    const { owner, user, errands, gateway } = request;
    if (!(errands || gateway) || !store.ownedBy(owner, "kube-control").some((token) => token.user === user)) continue;
    const app = appOf(owner);
    if (errands?.removeIngress) ingresses.set(app, ingresses.get(app) || errands.removeIngress === "inherited");
    // Whatever a worker can make the API server say of its own Node must not hold the others up.
    const failure = await markNode(context, api.impatient, request).catch(onSetback(({ message }) => message));
    if (!failure) continue;
    report(active(`Ready. Cannot label and taint the Node of ${owner}: ${oneLine(failure)}`));
    unfinished.push(owner);
  }
  for (const [app, isInherited] of ingresses) await removeIngress(api, app, isInherited);
  return unfinished;
}

/** Resolves to why it could not. */
async function markNode(context: ControlPlane, api: KubeClient, { owner, user, errands, gateway }: NodeRequest) {
  const { need } = context;
  const node = nodeOfUser(user);
  if (node && gateway) await markForGateway(context, api, node, gateway.isWanted ? appOf(owner) : null);
  if (!node || !errands) return undefined;
  const asked = readMarks(errands);
  if (typeof asked === "string") return asked;

  const rights = (await need(decideAdmins)).rightsOf(appOf(owner));
  // The worker knows which are not allowed, and says so itself.
  const labels = Object.entries(asked.labels).filter((label) => allowsLabel(rights, label));
  if (labels.length > 0) await api.patch(nodePath(node), { metadata: { labels: Object.fromEntries(labels) } });
  return (await applyTaints(api, node, { ...asked, isTrusted: false })) ? undefined : "it keeps changing";
}

/** As a step, it is one for each hook. */
export const gatewayMarks = () => ({ hasChanged: false });

async function markForGateway({ need }: ControlPlane, api: KubeClient, name: string, app: string | null) {
  const node = await api.get<V1Node>(nodePath(name));
  if (!node || (node.metadata?.labels?.[GATEWAY_LABEL] ?? null) === app) return;
  await api.patch(nodePath(name), { metadata: { labels: { [GATEWAY_LABEL]: app } } });
  (await need(gatewayMarks)).hasChanged = true;
}

/** Or else what is wrong with them. */
function readMarks({ labels, taints, registered }: NonNullable<NodeRequest["errands"]>) {
  try {
    return { labels: parseLabels(labels), wanted: parseTaints(taints), registered: parseTaints(registered) };
  } catch (error) {
    return reasonOf(error);
  }
}
