import { configFile } from "../../../kubernetes/component.ts";
import { TLS } from "../../../kubernetes/paths.ts";
import { ensureFile, type FileSpec, PRIVATE } from "../../../machine/files.ts";
import { ALPHANUMERIC, randomText } from "../../../machine/random.ts";
import { httpsUrl, onLoopback } from "../../../net/url.ts";
import type { ControlPlane } from "../declarations.ts";
import { WEBHOOK_HOME } from "../paths.ts";

export const WEBHOOK = "token-webhook";
/** The Python charm's name for it, so that a machine never has two. */
export const WEBHOOK_UNIT = "cdk.master.auth-webhook.service";
export const LOCAL_WEBHOOK = onLoopback(5000);
export const BOOTSTRAP_TOKEN = `${WEBHOOK_HOME}/bootstrap-token`;

/** It has admin rights on this unit's API server alone. */
export function keepBootstrapToken({ host, model }: ControlPlane): string {
  const token = host.files.read(BOOTSTRAP_TOKEN)?.match(/^\w{48}$/m)?.[0] ?? randomText(host, 48, ALPHANUMERIC);
  model.conceal(token);
  ensureFile(host.files, { path: BOOTSTRAP_TOKEN, content: token, mode: PRIVATE });
  return token;
}

/** Tells the API server where the webhook is. */
export function webhookConfig(): FileSpec {
  const cluster = { server: `${httpsUrl(LOCAL_WEBHOOK)}/v1`, "certificate-authority": TLS.ca };
  return configFile(`${WEBHOOK_HOME}/auth-webhook-conf.yaml`, {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: WEBHOOK, cluster }],
    contexts: [{ name: WEBHOOK, context: { cluster: WEBHOOK } }],
    "current-context": WEBHOOK,
  });
}
