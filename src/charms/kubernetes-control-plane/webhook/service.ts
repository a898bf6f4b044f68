import { active, waiting } from "../../../juju/index.ts";
import { answersOk, configFile, untilRestart } from "../../../kubernetes/component.ts";
import { CDK, TLS } from "../../../kubernetes/paths.ts";
import { ensureDaemon } from "../../../machine/daemon.ts";
import { ensureFile, type FileSpec, PRIVATE } from "../../../machine/files.ts";
import { programDaemon } from "../../../machine/program.ts";
import { ALPHANUMERIC, randomText } from "../../../machine/random.ts";
import { httpsUrl, onLoopback } from "../../../net/url.ts";
import { loadIdentity } from "../../../pki/store.ts";
import { LOCAL_API } from "../addresses.ts";
import { obtainCertificates } from "../certificates.ts";
import type { ControlPlane } from "../declarations.ts";
import { WEBHOOK_HOME } from "../paths.ts";
import { nodeFlags } from "./node-flags.ts";
import type { WebhookSettings } from "./settings.ts";
import { readStaticTokens } from "./static-tokens.ts";

export const WEBHOOK = "token-webhook";
/** The Python charm's name for it, so that a machine never has two. */
export const WEBHOOK_UNIT = "cdk.master.auth-webhook.service";

const LISTEN = onLoopback(5000);
const BOOTSTRAP_TOKEN = `${WEBHOOK_HOME}/bootstrap-token`;

export interface Webhook {
  /** Has admin rights on this unit's API server alone. */
  readonly bootstrapToken: string;
  /** Tells the API server where the webhook is. */
  readonly config: FileSpec;
}

export async function runWebhook(context: ControlPlane): Promise<Webhook> {
  const { host, model, options, need, want, report } = context;
  // A refresh takes the Python webhook's libraries away, so it is replaced whatever else is wrong.
  const identity = (await want(obtainCertificates)) ?? loadIdentity(host.files, CDK);
  const { ca, server } = identity ?? (await need(obtainCertificates));
  const token = host.files.read(BOOTSTRAP_TOKEN)?.match(/^\w{48}$/m)?.[0] ?? randomText(host, 48, ALPHANUMERIC);
  model.conceal(token);
  ensureFile(host.files, { path: BOOTSTRAP_TOKEN, content: token, mode: PRIVATE });

  const bootstrap = { token, user: `juju:charm:${model.unit.name}` };
  const [url, trusted] = [options["authn-webhook-endpoint"], options["authn-webhook-ca"]];
  if (!url && trusted.length > 0) report(active("Ready. Option authn-webhook-ca is unused without its endpoint"));
  const settings: WebhookSettings = {
    listen: LISTEN,
    tls: server,
    apiUrl: httpsUrl(LOCAL_API),
    ca,
    bootstrap,
    staticTokens: readStaticTokens(host.files),
    upstream: url ? { url, trusted } : undefined,
  };
  const program = {
    name: WEBHOOK,
    unit: WEBHOOK_UNIT,
    description: "Kubernetes token webhook",
    settings,
    nodeFlags: nodeFlags(process.version),
  };
  const isReady = () =>
    untilRestart(context, WEBHOOK_UNIT, ["ready"], answersOk(host, `${httpsUrl(LISTEN)}/livez`, ca));
  if (!(await ensureDaemon(host, { ...programDaemon(host, model.charmDir, program), isReady }))) {
    throw waiting(`Waiting for the token webhook: see journalctl -u ${WEBHOOK_UNIT}`);
  }

  const config = configFile(`${WEBHOOK_HOME}/auth-webhook-conf.yaml`, {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: WEBHOOK, cluster: { server: `${httpsUrl(LISTEN)}/v1`, "certificate-authority": TLS.ca } }],
    contexts: [{ name: WEBHOOK, context: { cluster: WEBHOOK } }],
    "current-context": WEBHOOK,
  });
  return { bootstrapToken: token, config };
}
