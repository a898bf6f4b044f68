import type { KubeClient } from "../../kubernetes/client.ts";
import { runComponent, unitOf, untilRestart } from "../../kubernetes/component.ts";
import { invocationOf } from "../../machine/systemd.ts";
import { API_PORT, findOwnAddresses } from "./addresses.ts";
import { planApiServer } from "./api-settings.ts";
import { obtainCertificates } from "./certificates.ts";
import type { ControlPlane } from "./declarations.ts";
import { inTurn, takeApiServersTurn } from "./rolling.ts";
import { runWebhook, webhookAnswers } from "./webhook/service.ts";

/**
 * Resolves, once it is ready, to a client with admin rights on this unit's own API server. That may still run on earlier
 * settings, if a restart has to wait or was rolled back.
 */
export async function runApiServer({ host, model, relations, need, want }: ControlPlane): Promise<KubeClient> {
  const { api } = await need(planApiServer);
  if (!(await want(updateApiServer)) && !(await api.isReady())) await need(updateApiServer);
  await model.unit.setPorts([API_PORT], { among: [API_PORT] });
  const server = { address: (await need(findOwnAddresses)).primary, port: API_PORT };
  await relations.peer.announceApiServer(server, invocationOf(host, unitOf("kube-apiserver")));
  return api;
}

/** Like `runApiServer`, but is stopped until the server and its webhook run on the present settings. */
export async function updateApiServer(context: ControlPlane): Promise<KubeClient> {
  const { need, want } = context;
  const { component, api } = await need(planApiServer);
  const hasWebhook = (await want(runWebhook)) ?? (await webhookAnswers(context, (await need(obtainCertificates)).ca));
  if (hasWebhook) {
    const wait = () => need(takeApiServersTurn);
    await inTurn(context, wait, (beforeRestart) => runComponent(context, { ...component, beforeRestart }));
  }
  await need(runWebhook);
  return api;
}

/** What the API server said to an earlier hook, unless it has restarted since, perhaps on other data. */
export async function recallFromApi<T>(
  context: ControlPlane,
  inputs: readonly unknown[],
  ask: (api: KubeClient) => Promise<T>,
): Promise<T> {
  const api = await context.need(runApiServer);
  return untilRestart(context, unitOf("kube-apiserver"), inputs, () => ask(api));
}
