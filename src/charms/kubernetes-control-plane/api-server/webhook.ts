import { active, type Settings, service } from "../../../juju/index.ts";
import { unitOf } from "../../../kubernetes/component.ts";
import { CDK, TLS } from "../../../kubernetes/paths.ts";
import { programDaemon, runsProgram } from "../../../machine/program.ts";
import { systemctl } from "../../../machine/systemd.ts";
import { httpsUrl } from "../../../net/url.ts";
import { loadIdentity } from "../../../pki/store.ts";
import { readStaticTokens } from "../adopt/static-tokens.ts";
import { LOCAL_API, obtainCertificates } from "../cluster/addresses.ts";
import type { ControlPlane } from "../declarations.ts";
import { holdStoreKeys } from "../encryption/store-keys.ts";
import { adoptRestoredKeys } from "../recovery/adoption.ts";
import { awaitOtherApiServer, isInService, turns } from "../rollout/turns.ts";
import type { WebhookSettings } from "../webhook/access.ts";
import {
  BOOTSTRAP_TOKEN,
  keepBootstrapToken,
  LOCAL_WEBHOOK,
  nodeFlags,
  REVOKED_TOKENS,
  STORE_KEYS,
  WEBHOOK,
  WEBHOOK_UNIT,
} from "../webhook/access.ts";
import { DRAIN_SCRIPT, installDrainScript } from "./draining.ts";
import { apiServerFacts } from "./settings.ts";

export const runWebhook = service<ControlPlane>({
  name: "webhook",
  unit: WEBHOOK_UNIT,
  turns,
  gate: awaitOtherApiServer,
  dataEpoch: adoptRestoredKeys,
  settings: webhookSettings,
});

async function webhookSettings(context: ControlPlane): Promise<Settings> {
  const { host, model, options, need, want, report } = context;
  // A refresh takes the Python webhook's libraries away, so it is replaced whatever else is wrong.
  const identity = (await want(obtainCertificates)) ?? loadIdentity(host.files, CDK);
  const { ca } = identity ?? (await need(obtainCertificates));
  const [url, trusted] = [options["authn-webhook-endpoint"], options["authn-webhook-ca"]];
  if (!url && trusted.length > 0) report(active("Ready. Option authn-webhook-ca is unused without its endpoint"));
  const settings: WebhookSettings = {
    listen: LOCAL_WEBHOOK,
    tlsFiles: TLS.server,
    apiUrl: httpsUrl(LOCAL_API),
    ca,
    bootstrap: { tokenFile: BOOTSTRAP_TOKEN, user: `juju:charm:${model.unit.name}` },
    revocations: REVOKED_TOKENS,
    storeKeys: STORE_KEYS,
    staticTokens: await need(readStaticTokens),
    upstream: url ? { url, trusted } : undefined,
  };
  await need(keepBootstrapToken);
  await want(holdStoreKeys);
  await need(installDrainScript);
  const daemon = programDaemon(host, model.charmDir, {
    name: WEBHOOK,
    unit: WEBHOOK_UNIT,
    description: "Kubernetes token webhook",
    settings,
    nodeFlags: nodeFlags(process.version),
  });

  return {
    ...daemon,
    probe: { url: `${httpsUrl(LOCAL_WEBHOOK)}/livez`, ca: TLS.ca, onSilence: DRAIN_SCRIPT },
    isServing: async () => runsProgram(host, WEBHOOK, WEBHOOK_UNIT) && isInService(context),
    beforeRestart: () => stopApiServer(context),
  };
}

/** Without its webhook, the API server would refuse good tokens. Its own step starts it again, once that has all it needs. */
async function stopApiServer(context: ControlPlane): Promise<void> {
  // With no other server to go to, that moment of refusals is the lesser evil.
  if ((await context.relations.peer.everyone()).length === 1) return;
  await context.need(apiServerFacts);
  await systemctl(context.host, "stop", unitOf("kube-apiserver"));
}
