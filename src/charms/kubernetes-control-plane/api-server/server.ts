import { converge, observe } from "../../../juju/index.ts";
import type { KubeClient } from "../../../kubernetes/client.ts";
import { component } from "../../../kubernetes/component.ts";
import { invocationOf } from "../../../machine/systemd.ts";
import { httpsUrl } from "../../../net/url.ts";
import { findOwnAddresses } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { API_PORT } from "../paths.ts";
import { adoptRestoredKeys } from "../recovery/adoption.ts";
import { awaitOtherApiServer, connectLocally, turns } from "../rollout/turns.ts";
import { apiServerSettings, removeUnusedDocuments } from "./settings.ts";
import { runWebhook } from "./webhook.ts";

const apiServer = component<ControlPlane>({
  name: "kube-apiserver",
  option: "api-extra-args",
  turns,
  gate: awaitOtherApiServer,
  dataEpoch: adoptRestoredKeys,
  async settings(context) {
    const settings = await apiServerSettings(context);
    await context.need(runWebhook.running);
    return settings;
  },
});

/**
 * Resolves, once it is ready, to a client with admin rights on this unit's own API server. That may still run on earlier
 * settings, if a restart has to wait or was rolled back.
 */
export async function runApiServer(context: ControlPlane): Promise<KubeClient> {
  const { host, model, relations, need } = context;
  await need(apiServer.running);
  removeUnusedDocuments(context);
  await model.unit.setPorts([API_PORT], { among: [API_PORT] });
  const server = { address: (await need(findOwnAddresses)).primary, port: API_PORT };
  // Each start wakes the units that are waiting for another server to be ready.
  await relations.peer.announce({ "api-url": httpsUrl(server), "api-run": invocationOf(host, apiServer.unit) });
  await relations.peer.announce({ "api-restored.v1": await need(adoptRestoredKeys) });
  return need(connectLocally);
}

/** Like `runApiServer`, but is stopped until the server and its webhook run on the present settings. */
export async function updateApiServer({ need }: ControlPlane): Promise<KubeClient> {
  for (const daemon of [apiServer, runWebhook]) await need(daemon);
  return need(connectLocally);
}

/** Asks this unit's API server. A restart, perhaps on other data, voids earlier answers. */
export async function observeApi<T>(context: ControlPlane, on: readonly unknown[], ask: ApiWork<T>): Promise<T> {
  const api = await context.need(runApiServer);
  return observe(context, { on, daemon: apiServer.unit }, () => ask(api));
}

/** Makes objects in the cluster as they should be. */
export async function convergeApi<T>(context: ControlPlane, on: readonly unknown[], act: ApiWork<T>): Promise<T> {
  const api = await context.need(runApiServer);
  return converge(context, { on, daemon: apiServer.unit }, () => act(api));
}

type ApiWork<T> = (api: KubeClient) => Promise<T>;
